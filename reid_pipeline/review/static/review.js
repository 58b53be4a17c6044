// Decisions and keys. Pages declare both with data- attributes.

import { call, exclusively, say } from "./calls.js";
import { play } from "./player.js";
import "./wall.js";

const cards = [...document.querySelectorAll("[data-card]")];

function decide(source, fields = {}) {
  const { post, body = "{}", then } = source.dataset;
  const undoing = post === "undo";
  exclusively(undoing ? "Undoing…" : "Saving…", async () => {
    const { decisions, with: companions = [] } = await call(post, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...JSON.parse(body), ...fields }),
    });
    const along = companions.length ? `. Linked only through it, ${companions.join(", ")} left too` : "";
    const text = decisions[0].text + along;
    const card = cards.indexOf(source.closest("[data-card]"));
    const saved = undoing ? null : { id: decisions[0].id, text: decisions[0].text };
    sessionStorage.decided = JSON.stringify({ text: `${undoing ? "Undone" : "Saved"}: ${text}`, card, saved });
    if (then) location.assign(then);
    else location.reload();
  });
}

function lookFurther() {
  exclusively("Looking further…", async () => {
    const { total } = await call("further", { method: "POST" });
    const text = total ? `Open questions: ${total}` : "Nothing more was found";
    sessionStorage.decided = JSON.stringify({ text, card: -1 });
    location.assign("queue");
  });
}

if (sessionStorage.decided) {
  const { text, card, saved } = JSON.parse(sessionStorage.decided);
  delete sessionStorage.decided;
  say(text);
  if (saved) {
    // Another tab may have made a later decision, which this one never showed.
    const undo = document.querySelector("header [data-post=undo]");
    undo.dataset.body = JSON.stringify({ decision: saved.id });
    undo.title = `Undo: ${saved.text}`;
  }
  // On to the next card that still needs a decision.
  if (card >= 0) cards.slice(card).find((each) => each.querySelector("[data-post]"))?.focus();
}

addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.post) decide(button);
  else if ("further" in button.dataset) lookFurther();
  else if (button.dataset.play) play(button);
  else if (button.dataset.dialog) document.getElementById(button.dataset.dialog).showModal();
  else if ("close" in button.dataset) button.closest("dialog").close();
  else if ("back" in button.dataset) history.back();
});

addEventListener("submit", (event) => {
  if (!event.target.dataset.post) return;
  event.preventDefault();
  decide(event.target, Object.fromEntries(new FormData(event.target)));
});

// On the timeline of everyone, pointing at a sighting lights up the same person's others.
const stays = [...document.querySelectorAll(".stay")];
if (new Set(stays.map((stay) => stay.dataset.person)).size > 1) {
  addEventListener("pointerover", ({ target }) => {
    for (const stay of stays) stay.classList.toggle("kin", stay.dataset.person === target.dataset.person);
  });
}

// A key belongs to the open dialog, or else to the focused card, or else to the page. Never to another card.
function controlFor(key, card) {
  const dialog = document.querySelector("dialog[open]");
  const controls = [...(dialog ?? document).querySelectorAll("[data-key]")].filter(
    (each) => each.dataset.key === key && each.closest("dialog") === dialog,
  );
  const within = (owner) => controls.find((each) => each.closest("[data-card]") === owner);
  return within(card) ?? within(null);
}

addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const shortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (shortcut || target.matches("input:not([type=range]), select")) return;
  if ((key === "Enter" || key === " ") && target.matches("a, button")) return;
  const card = target.closest("[data-card]");
  const control = controlFor(key, card);
  const step = { j: 1, k: -1 }[key];
  if (control) {
    event.preventDefault();
    if (control.matches("input")) control.focus();
    else if (!event.repeat) control.click(); // A held key must not decide on pairs that nobody saw.
  } else if (step && !document.querySelector("dialog[open]")) {
    cards[card ? cards.indexOf(card) + step : 0]?.focus();
  }
});
