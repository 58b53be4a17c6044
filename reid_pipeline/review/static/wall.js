// Keeps the live pictures fresh, and never lets an old one pass for live.

import { call } from "./calls.js";
import { searchPicture } from "./photos.js";

const STALE_S = 5;
const tiles = [...document.querySelectorAll("#wall [data-camera]")];

async function refresh() {
  const answer = await call("wall").catch(() => undefined);
  for (const tile of tiles) {
    const { picture, age_s } = answer?.cameras.find((each) => each.camera === tile.dataset.camera) ?? {};
    const [image, badge] = [tile.querySelector("img"), tile.querySelector(".badge")];
    const live = Boolean(picture) && age_s < STALE_S;
    if (picture) image.src = picture;
    image.hidden = tile.disabled = !picture;
    tile.classList.toggle("stale", !live);
    badge.className = `badge end ${live ? "yes" : "doubt"}`;
    if (picture) badge.textContent = live ? "live" : `no picture for ${Math.round(age_s)} s`;
    else badge.textContent = answer ? "no picture: down, or not running" : "the server does not answer";
  }
  setTimeout(refresh, 1000);
}

for (const tile of tiles) tile.onclick = () => searchPicture(tile.querySelector("img"));
if (tiles.length) refresh();
