"""How the linker's opinion and the analysts' decisions make people.

The opinion is stored as sightings, the person proposed for each, and links. Decisions are stored beside it and never
change it. `replay` works out the people from the two, and `settling` stores them for quick reading. Once a decision
shapes a person, `gallery.adopting` only adds to the opinion of them, so replaying without a decision takes it back.
"""
