// Turns drags into messages in the full picture's pixels; Python draws the results. Follows stage.js.

function addShape(parent, tag, attributes) {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

function pathOf({ tool, points }) {
  // The first point comes twice, so that a tap leaves a dot.
  if (tool !== "box") return `M${points[0]}L${points.join("L")}`;
  const [[x0, y0], [x1, y1]] = [points[0], points.at(-1)];
  return `M${x0},${y0}H${x1}V${y1}H${x0}Z`;
}

/** Buttons of which one is pressed. Returns a function that gives its tool. */
function addTools(bar, colours) {
  let chosen;
  const buttons = Object.entries(colours).map(([tool, colour]) => {
    const button = add(bar, "button", { textContent: tool[0].toUpperCase() + tool.slice(1) });
    button.style.borderLeft = `8px solid ${colour}`;
    button.onclick = () => {
      chosen = tool;
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
    };
    return button;
  });
  buttons[0].onclick();
  return () => chosen;
}

export default widget((root, model, signal) => {
  const [width, height] = model.get("_size");
  const colours = model.get("_tools");

  const bar = add(root, "div", { className: "imgsub-bar" });
  const chosenTool = addTools(bar, colours);
  const size = add(add(bar, "label", { textContent: "Brush" }), "input", { type: "range" });
  Object.assign(size, { min: 2, max: 80, value: 12 });
  const undo = add(bar, "button", { textContent: "Undo", onclick: () => send({ tool: "undo" }) });
  add(bar, "button", { textContent: "Clear", onclick: () => send({ tool: "clear" }) });
  const marks = add(add(bar, "label", { textContent: "Marks" }), "input", { type: "checkbox" });

  // Drags may start in a margin, so that a box can reach the picture's edge.
  const margin = add(root, "div", { className: "imgsub-margin" });
  const stage = addStage(margin, model);
  addLayer(stage, model, signal, "_picture", "The picture");
  const overlay = addLayer(stage, model, signal, "_overlay", "");
  Object.assign(marks, { checked: true, onchange: () => (overlay.hidden = !marks.checked) });
  const viewBox = `0 0 ${width} ${height}`;
  const sketch = addShape(stage, "svg", { viewBox, preserveAspectRatio: "none" });
  const tip = addShape(sketch, "circle", { r: 0 });

  const status = add(root, "div", { className: "imgsub-status", role: "status" });
  const error = add(root, "div", { className: "imgsub-error", role: "alert" });

  // A gesture stays on the sketch until Python has answered it.
  const waiting = new Map();
  const refresh = () => {
    root.setAttribute("aria-busy", waiting.size > 0);
    status.textContent = waiting.size ? "Working…" : model.get("status");
    error.textContent = model.get("error");
    undo.disabled = !waiting.size && !model.get("_can_undo");
  };
  for (const name of ["status", "error", "_can_undo"]) follow(model, signal, name, refresh);

  // Python queues gestures until it is asked, so those drawn during one solve share the next.
  const ask = () => model.send({});
  function send(message, shape) {
    const id = Math.random(); // Other views of this canvas get the answer too.
    waiting.set(id, shape);
    refresh();
    model.send({ id, ...message });
    if (waiting.size === 1) ask();
  }
  const answered = ({ done }) => {
    for (const id of done) {
      waiting.get(id)?.remove();
      waiting.delete(id);
    }
    if (waiting.size) ask();
    refresh();
  };
  model.on("msg:custom", answered);
  signal.addEventListener("abort", () => model.off("msg:custom", answered));

  const pixel = (event) => shares(stage, event).map((share, axis) => share * [width, height][axis]);
  const scale = () => width / stage.getBoundingClientRect().width;
  const radius = () => (size.valueAsNumber / 2) * scale();

  margin.addEventListener("pointermove", (event) => {
    [tip.cx.baseVal.value, tip.cy.baseVal.value] = pixel(event);
    tip.r.baseVal.value = chosenTool() === "box" ? 0 : radius();
  });
  margin.addEventListener("pointerleave", () => (tip.r.baseVal.value = 0));

  let gesture, shape;
  onDrag(margin, {
    start(event) {
      const tool = chosenTool();
      gesture = { tool, points: [pixel(event)], radius: radius() };
      const thickness = tool === "box" ? 2 * scale() : 2 * gesture.radius;
      const look = { stroke: colours[tool], "stroke-width": thickness };
      shape = addShape(sketch, "path", { d: pathOf(gesture), ...look });
    },
    move(event) {
      if (gesture.tool === "box") gesture.points.length = 1;
      gesture.points.push(pixel(event));
      shape.setAttribute("d", pathOf(gesture));
    },
    end: (finished) => (finished ? send(gesture, shape) : shape.remove()),
  });
});
