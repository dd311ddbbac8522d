// The part that both front ends share. widget.py puts it before each of them.

const TALLEST = 560;
const WIDEST = 960;

/** A new element at the end of `parent`. */
function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/** Calls `update` now and whenever the trait changes, until the view is removed. */
function follow(model, signal, name, update) {
  const listener = () => update(model.get(name));
  model.on(`change:${name}`, listener);
  signal.addEventListener("abort", () => model.off(`change:${name}`, listener));
  listener();
}

/** A box of the picture's proportions, as large as there is room for. */
function addStage(parent, model) {
  const [width, height] = model.get("_size");
  const stage = add(parent, "div", { className: "imgsub-stage" });
  stage.style.aspectRatio = `${width} / ${height}`;
  stage.style.width = `${Math.min(WIDEST, (TALLEST * width) / height)}px`;
  stage.classList.toggle("imgsub-coarse", Math.max(width, height) < TALLEST / 2);
  return stage;
}

/** An image over the whole stage, which shows the PNG in a trait. */
function addLayer(stage, model, signal, name, alt) {
  const image = add(stage, "img", { alt, draggable: false });
  follow(model, signal, name, (bytes) => {
    URL.revokeObjectURL(image.src);
    if (bytes?.byteLength) image.src = URL.createObjectURL(new Blob([bytes], { type: "image/png" }));
  });
  signal.addEventListener("abort", () => URL.revokeObjectURL(image.src));
  return image;
}

/** Where an event lies, from [0, 0] at the stage's top left to [1, 1], at any zoom or scroll. */
function shares(stage, event) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height];
}

/** Follows one mouse, pen or finger at a time, also beyond `area`. `end` learns if it finished. */
function onDrag(area, { start, move, end }) {
  let pointer = null;
  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    if (pointer !== null) {
      if (event.pointerType !== "pen") return;
      end?.(false); // The hand that holds a pen often lands first.
    }
    pointer = event.pointerId;
    area.setPointerCapture(pointer);
    start(event);
  });
  area.addEventListener("pointermove", (event) => {
    if (event.pointerId === pointer) move(event);
  });
  for (const type of ["pointerup", "pointercancel", "lostpointercapture"]) {
    area.addEventListener(type, (event) => {
      if (event.pointerId !== pointer) return;
      pointer = null;
      end?.(type === "pointerup");
    });
  }
}

/** The export that anywidget wants, from a function that fills a view. */
function widget(build) {
  return {
    render({ model, el }) {
      const removal = new AbortController();
      build(add(el, "div", { className: "imgsub" }), model, removal.signal);
      return () => removal.abort();
    },
  };
}
