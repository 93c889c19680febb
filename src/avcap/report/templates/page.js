// Pointing at a word marks the moments that it attended to on its clip's timeline, and the nearest frame.
function mark(event) {
  document.querySelectorAll(".marker").forEach((marker) => marker.remove());
  document.querySelector(".nearest")?.classList.remove("nearest");
  const word = event.target.closest(".word");
  if (!word) return;
  const clip = word.closest(".clip");
  const timeline = clip.querySelector(".timeline");
  const share = (bar) => Number(bar.style.flexGrow);
  const bars = [...word.querySelectorAll("[data-at]")].sort((a, b) => share(a) - share(b));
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

document.addEventListener("pointerover", mark);
document.addEventListener("focusin", mark);
