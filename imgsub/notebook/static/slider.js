// Two pictures on either side of a line. Follows stage.js.

export default widget((root, model, signal) => {
  root.classList.add("imgsub-slider");
  const stage = addStage(root, model);
  const labels = model.get("_labels");
  ["_before", "_after"].forEach((name, side) => {
    const half = add(stage, "div", { className: `imgsub-half imgsub${name.replace("_", "-")}` });
    addLayer(half, model, signal, name, labels[side]);
    add(half, "span", { textContent: labels[side] });
  });
  add(stage, "div", { className: "imgsub-divider" });

  // Out of sight, for keyboards and screen readers.
  const range = add(stage, "input", { type: "range", ariaLabel: labels.join(" | ") });
  const place = (percent) => {
    range.value = percent;
    stage.style.setProperty("--split", `${Math.min(Math.max(percent, 0), 100)}%`);
  };
  const move = (event) => place(100 * shares(stage, event)[0]);
  range.addEventListener("input", () => place(range.valueAsNumber));
  onDrag(stage, { start: move, move });
  place(50);
});
