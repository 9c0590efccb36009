// Keyboard shortcuts. Every page works without them.
"use strict";

function step(by) {
  const stops = [...document.querySelectorAll("main [data-stop]")];
  const here = document.activeElement;
  const at = stops.findLastIndex((stop) => stop.contains(here) || here.matches(":target") && here.contains(stop));
  const next = at < 0 ? stops.find((stop) => stop.getBoundingClientRect().top >= 0) : stops[at + by];
  next?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    document.querySelector(".projects[open]")?.removeAttribute("open");
    document.activeElement.blur();
  } else if (!event.target.matches("input, select")) {
    const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
    else if (control?.matches("input")) control.select(), control.focus();
    else if (control) control.click();
    else return;
    event.preventDefault();
  }
});

document.querySelector(".shortcuts").hidden = false;
