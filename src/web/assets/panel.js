// Adds the live list, the countdown and the copy buttons. Every form works without it.

/** How long an Approve button that has just appeared or moved ignores a press. */
const SETTLE_MS = 700;
const RETRY_MS = 3000;
/** The server sends a board every ten seconds. Longer silence means that the line is dead. */
const SILENCE_MS = 25000;

const board = document.getElementById("board");
const deadlines = new Map();
const cards = () => [...board.querySelectorAll(".request")];

function countDown() {
  for (const card of cards()) {
    const left = Math.max(0, Math.round((deadlines.get(card.id) - Date.now()) / 1000));
    const timer = card.querySelector("[role=timer]");
    const [hours, minutes] = [Math.floor(left / 3600), Math.floor(left / 60) % 60];
    const time = hours ? `${hours} h ${minutes} min` : `${minutes}:${String(left % 60).padStart(2, "0")}`;
    timer.textContent = left ? `${time} left` : "Expired";
    timer.classList.toggle("soon", left <= 20);
  }
}

/** Takes the server's word for the time left, because this device's clock may be wrong. */
function setDeadlines(from) {
  deadlines.clear();
  for (const card of from.querySelectorAll(".request")) {
    deadlines.set(card.id, Date.now() + card.dataset.seconds * 1000);
  }
}

/** A finger on its way to one request must not approve the one that took its place. */
function settle(card) {
  card.classList.add("settling");
  clearTimeout(card.settled);
  card.settled = setTimeout(() => card.classList.remove("settling"), SETTLE_MS);
}

/** Keeps what has not changed, and with it the keyboard's focus. */
function show(html) {
  const next = new DOMParser().parseFromString(html, "text/html").body;
  const tops = new Map(cards().map((card) => [card.id, card.offsetTop]));
  const controls = (part) => part.querySelector("form")?.innerHTML;
  const isSame = (a, b) => (a.matches(".request") ? controls(a) === controls(b) : a.isEqualNode(b));
  setDeadlines(next);
  const wanted = [...next.children].map((part) => {
    const old = document.getElementById(part.id);
    return old && isSame(old, part) ? old : part;
  });
  for (const part of [...board.children].filter((old) => !wanted.includes(old))) part.remove();
  wanted.forEach((part, place) => {
    if (board.children[place] !== part) board.insertBefore(part, board.children[place] ?? null);
  });
  countDown();
  for (const card of cards()) {
    if (tops.get(card.id) !== card.offsetTop) settle(card);
    if (!tops.has(card.id)) document.getElementById("news").textContent = card.querySelector(".preview").textContent;
  }
  document.title = `${deadlines.size ? `(${deadlines.size}) ` : ""}Requests · Hearthgate`;
}

let stream;
let timer;

function follow() {
  const offline = document.getElementById("offline");
  const followAfter = (ms) => {
    clearTimeout(timer);
    timer = setTimeout(follow, ms);
  };
  stream?.close();
  clearTimeout(timer);
  // A browser has only six connections to a host, so a hidden tab gives its own back.
  if (document.hidden) return;
  stream = new EventSource("live");
  followAfter(SILENCE_MS);
  stream.onmessage = (event) => {
    const moves = !offline.hidden;
    offline.hidden = true;
    show(JSON.parse(event.data));
    if (moves) cards().forEach(settle);
    followAfter(SILENCE_MS);
  };
  stream.addEventListener("gone", () => location.replace("./"));
  stream.onerror = async () => {
    stream.close();
    followAfter(RETRY_MS);
    const reply = await fetch("./", { method: "HEAD" }).catch(() => null);
    if (reply?.redirected) location.replace("./");
    if (offline.hidden) cards().forEach(settle);
    offline.hidden = false;
  };
}

if (board) {
  setDeadlines(board);
  // The page comes back from a decision with the next request where the last one was.
  cards().forEach(settle);
  setInterval(countDown, 500);
  document.addEventListener("visibilitychange", follow);
  board.addEventListener("submit", (event) => {
    if (event.submitter?.matches(".settling .primary")) event.preventDefault();
  });
  history.replaceState(null, "", "./");
  follow();
}

// Reloading a page that showed a token must not make another.
const address = document.querySelector("[data-address]")?.dataset.address;
if (address) history.replaceState(null, "", address);

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.previousElementSibling);
    // The newer clipboard interface is absent on plain HTTP, which is what a LAN has.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  });
}
