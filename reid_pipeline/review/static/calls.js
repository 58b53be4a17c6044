// Calls to the server, and what the user is told about them.

const toast = document.querySelector("#toast");
let fading;

export function say(text, { problem = false, lasting = false } = {}) {
  clearTimeout(fading);
  Object.assign(toast, { textContent: text, hidden: false, className: problem ? "problem" : "" });
  if (!lasting) fading = setTimeout(() => (toast.hidden = true), problem ? 12000 : 5000);
}

export async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("the server does not answer: is `reid-pipeline review` still running?");
  });
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.error ?? "the server failed: its terminal says why");
}

// For work that ends on another page. The page stays busy until then, so that a double click decides only once.
export async function exclusively(waiting, work) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  say(waiting, { lasting: true });
  try {
    await work();
  } catch (error) {
    document.body.ariaBusy = "false";
    document.querySelector("dialog[open]")?.close();
    say(error.message, { problem: true });
  }
}

// A page that comes back from the browser's memory would still be busy, and may be out of date.
addEventListener("pageshow", (event) => event.persisted && location.reload());
