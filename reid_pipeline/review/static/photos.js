// From a photo to a search.

import { call, exclusively } from "./calls.js";

export function searchPhoto(file) {
  return exclusively("Looking for people in the photo…", async () => {
    const { photo, boxes } = await call("photos", { method: "POST", body: file });
    location.assign(boxes.length === 1 ? `search?photo=${photo}&box=${boxes[0]}` : `photos/${photo}`);
  });
}

export function searchPicture(image) {
  const bytes = Uint8Array.from(atob(image.src.split(",")[1]), (letter) => letter.charCodeAt(0));
  return searchPhoto(new Blob([bytes]));
}

export function placeBox(element, box) {
  ["--x0", "--y0", "--x1", "--y1"].forEach((name, side) => element.style.setProperty(name, box[side]));
}

const input = document.querySelector("#photo");
const searchFirst = (files) => files.length && searchPhoto(files[0]);
input.addEventListener("change", async () => {
  await searchFirst(input.files);
  input.value = "";
});
for (const button of document.querySelectorAll("[data-choose-photo]")) button.onclick = () => input.click();
addEventListener("paste", (event) => searchFirst(event.clipboardData.files));
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") searchFirst(event.dataTransfer.files);
  });
}

const LEAST_DRAG = 12;
const chooser = document.querySelector("#chooser");
chooser?.addEventListener("pointerdown", (down) => {
  const area = chooser.getBoundingClientRect();
  const zoom = chooser.style.getPropertyValue("--width") / area.width;
  const drawn = Object.assign(document.createElement("div"), { className: "box" });
  let box;
  chooser.onpointermove = (move) => {
    if (!move.buttons || Math.hypot(move.x - down.x, move.y - down.y) < LEAST_DRAG) return;
    const corner = (pick) => [pick(down.x, move.x) - area.left, pick(down.y, move.y) - area.top];
    box = [...corner(Math.min), ...corner(Math.max)].map((side) => Math.round(side * zoom));
    placeBox(drawn, box);
    chooser.append(drawn);
    chooser.setPointerCapture(move.pointerId);
  };
  chooser.onpointerup = () => box && location.assign(`search?photo=${chooser.dataset.photo}&box=${box}`);
});
