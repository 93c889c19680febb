const share = (bar) => Number(bar.style.flexGrow);
// A word's attention bars that have a moment, with the largest share last.
const timedBars = (word) => [...word.querySelectorAll("[data-at]")].sort((a, b) => share(a) - share(b));

// Pointing at a word marks the moments that it attended to on its clip's timeline, and the nearest frame.
function mark(event) {
  document.querySelectorAll(".marker").forEach((marker) => marker.remove());
  document.querySelector(".nearest")?.classList.remove("nearest");
  const word = event.target.closest(".word");
  if (!word) return;
  const clip = word.closest(".clip");
  const timeline = clip.querySelector(".timeline");
  const bars = timedBars(word);
  for (const bar of bars) {
    const marker = timeline.appendChild(document.createElement("i"));
    marker.className = `marker ${bar.className}`;
    marker.style.left = `${(100 * bar.dataset.at) / timeline.dataset.seconds}%`;
    marker.style.opacity = 0.25 + 0.75 * share(bar);
  }
  const seen = bars.findLast((bar) => bar.className.startsWith("video"));
  if (!seen) return;
  const distance = (frame) => Math.abs(frame.dataset.at - seen.dataset.at);
  [...clip.querySelectorAll(".frames figure")].sort((a, b) => distance(a) - distance(b))[0]?.classList.add("nearest");
}

// Clicking a word, a frame or the timeline takes the clip's player to that time. Enter does so for a word.
function seek(event) {
  const target = event.target.closest(".word, .frames figure, .timeline");
  const player = target?.closest(".clip").querySelector(".player");
  if (!player) return;
  if (target.matches(".timeline")) {
    const box = target.getBoundingClientRect();
    player.currentTime = (target.dataset.seconds * (event.clientX - box.left)) / box.width;
  } else if (target.matches("figure")) {
    player.currentTime = target.dataset.at;
  } else {
    // The bar whose time is printed under the word.
    const bar = timedBars(target).find((bar) => bar.className === target.querySelector("small").className);
    if (bar) player.currentTime = bar.dataset.at;
  }
}

function showPlayhead({ target: player }) {
  const timeline = player.parentElement.querySelector(".timeline");
  const playhead = timeline.querySelector(".playhead") ?? timeline.appendChild(document.createElement("i"));
  playhead.className = "playhead";
  playhead.style.left = `${Math.min(100, (100 * player.currentTime) / timeline.dataset.seconds)}%`;
}

function pauseOthers({ target }) {
  for (const player of document.querySelectorAll(".player")) if (player !== target) player.pause();
}

// Media events do not bubble, so they are captured.
document.addEventListener("timeupdate", showPlayhead, true);
document.addEventListener("play", pauseOthers, true);
document.addEventListener("click", seek);
document.addEventListener("keydown", (event) => event.key === "Enter" && seek(event));
document.addEventListener("pointerover", mark);
document.addEventListener("focusin", mark);
