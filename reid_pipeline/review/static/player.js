// Plays a sighting from the pictures that the server decodes, a few seconds at a time.

import { call } from "./calls.js";
import { placeBox, searchPicture } from "./photos.js";

const [dialog, frame, problem, toggle, seek] = ["#player", "#clip-frame", "#clip-problem", "#clip-toggle", "#clip-seek"].map(
  (id) => document.querySelector(id),
);
const [image, boxes] = frame.children;
const clock = document.querySelector("#clip-time");
const PARTS_KEPT = 12;
let clip;

export async function play(button) {
  const opened = (clip = { tracklet: button.dataset.play, parts: new Map(), playing: true, turn: 0 });
  document.querySelector("#clip-title").textContent = button.title;
  document.querySelector("#clip-person").href = `people/${button.dataset.person}?reference=${clip.tracklet}`;
  clock.textContent = "decoding…";
  frame.hidden = problem.hidden = true;
  dialog.showModal();
  const first = await part(opened, 0);
  if (!first || clip !== opened) return;
  Object.assign(clip, first);
  Object.assign(seek, { min: clip.from_s, max: clip.until_s });
  go(clip.from_s, true);
}

function part(own, number) {
  if (!own.parts.has(number)) {
    const fail = (error) => {
      own.parts.delete(number);
      if (clip !== own) return;
      Object.assign(problem, { textContent: error.message, hidden: false });
      clock.textContent = "";
    };
    own.parts.set(number, call(`clips/${own.tracklet}?part=${number}`).catch(fail));
    if (own.parts.size > PARTS_KEPT) own.parts.delete(own.parts.keys().next().value);
  }
  return own.parts.get(number);
}

async function go(time, playing) {
  const own = clip;
  if (!own?.fps) return;
  const turn = ++own.turn;
  const began = performance.now();
  own.time = seek.value = Math.min(Math.max(time, own.from_s), own.until_s - 0.001);
  own.playing = playing && time < own.until_s;
  toggle.textContent = own.playing ? "Pause" : "Play";
  const number = Math.max(Math.floor((own.time - own.from_s) / own.part_s), 0);
  const loaded = await part(own, number);
  if (!loaded || clip !== own || turn !== own.turn) return;
  if (own.playing && own.from_s + (number + 1) * own.part_s < own.until_s) part(own, number + 1);
  const shown = loaded.frames.findLast((each) => each.offset_s <= own.time + 0.001) ?? loaded.frames[0];
  if (shown) show(shown);
  else clock.textContent = "no picture at this time";
  frame.hidden = !shown;
  const next = () => clip === own && turn === own.turn && go(own.time + 1 / own.fps, true);
  if (own.playing) setTimeout(next, 1000 / own.fps - (performance.now() - began));
}

function show({ offset_s, size, picture, boxes: found }) {
  image.src = picture;
  frame.style.cssText = `--width:${size[0]};--height:${size[1]}`;
  clock.textContent = `${Math.floor(offset_s / 60)}:${(offset_s % 60).toFixed(1).padStart(4, "0")} in the recording`;
  boxes.replaceChildren(
    ...found.map(({ tracklet, person, box, subject }) => {
      const link = Object.assign(document.createElement("a"), { href: `search?tracklet=${tracklet}` });
      link.className = subject ? "box subject" : "box";
      link.append(Object.assign(document.createElement("span"), { textContent: person ?? "?" }));
      link.style.zIndex = size[1] - (box[3] - box[1]); // Small boxes on top, or they could not be clicked.
      placeBox(link, box);
      return link;
    }),
  );
}

// Pausing on the press keeps the box in place until the click ends.
frame.onpointerdown = () => {
  clip.turn++;
  clip.playing = false;
  toggle.textContent = "Play";
};
toggle.onclick = () => go(clip.time > clip.until_s - 0.01 ? clip.from_s : clip.time, !clip.playing);
seek.onchange = () => go(Number(seek.value), false);
seek.oninput = () => {
  // While dragging, only what is loaded is shown: the server would decode every part on the way.
  frame.onpointerdown();
  if (clip.parts.has(Math.floor((seek.value - clip.from_s) / clip.part_s))) seek.onchange();
};
document.querySelector("#clip-search").onclick = () => frame.hidden || searchPicture(image);
dialog.onclose = () => dialog.open || (clip = undefined);
dialog.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  go(clip.time + step / clip.fps, false);
};
