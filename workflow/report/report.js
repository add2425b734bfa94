// The figures in folded parts are stored compressed.
document.querySelectorAll("img[data-packed]").forEach(async (image) => {
  const packed = await fetch(image.dataset.packed);
  const svg = await new Response(packed.body.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  image.src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
});

// An enlarged figure is a step in the history, so that Back closes it, as Escape does.
const dialog = document.querySelector("dialog");
for (const button of document.querySelectorAll(".zoom")) {
  button.onclick = () => {
    dialog.append(button.firstElementChild.cloneNode());
    dialog.showModal();
    history.pushState("enlarged", "");
  };
}
dialog.onclick = () => dialog.close();
dialog.onclose = () => {
  dialog.querySelector("img").remove();
  if (history.state === "enlarged") history.back();
};
addEventListener("popstate", () => dialog.close());

// A table or figure that is wider than its place says so.
const watcher = new ResizeObserver((entries) => {
  for (const { target } of entries) target.classList.toggle("scrolls", target.scrollWidth > target.clientWidth + 1);
});
document.querySelectorAll(".wide, .zoom").forEach((part) => watcher.observe(part));

// A link into a folded part opens it.
function reveal(hash) {
  let part = document.getElementById(decodeURIComponent(hash.slice(1)))?.closest("details");
  for (; part; part = part.parentElement.closest("details")) part.open = true;
}
addEventListener("click", (event) => reveal(event.target.closest("a[href^='#']")?.hash ?? ""));
reveal(location.hash);
