// Pan and zoom of one SVG group, by pointer and wheel.

const LEAST_READABLE_SCALE = 0.8;
const NATURAL_SCALE = 1.4;
const DRAG_THRESHOLD = 4;

class Viewport {
  constructor(canvas) {
    this.canvas = canvas;
    this.wasDragged = false;
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.onPress(event));
  }

  // A drawing too long to read whole is shown from its start.
  show(group) {
    this.group = group;
    this.bounds = group.getBBox();
    this.fit();
    if (this.scale >= LEAST_READABLE_SCALE) return;
    const { x, y, width, height } = this.bounds;
    const across = Math.max(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
    const scale = Math.min(1, 0.95 * across);
    const middle = (start, length, room) => start + Math.min(length, room / scale) / 2;
    this.centre(middle(x, width, this.canvas.clientWidth), middle(y, height, this.canvas.clientHeight), scale);
  }

  fit() {
    const { x, y, width, height } = this.bounds;
    const scale = Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height, NATURAL_SCALE);
    this.centre(x + width / 2, y + height / 2, scale);
  }

  reveal(element) {
    const [inner, outer] = [element, this.canvas].map((each) => each.getBoundingClientRect());
    const isInside =
      inner.left >= outer.left && inner.right <= outer.right && inner.top >= outer.top && inner.bottom <= outer.bottom;
    if (isInside && this.scale >= LEAST_READABLE_SCALE) return;
    const { x, y, width, height } = element.getBBox();
    this.centre(x + width / 2, y + height / 2, Math.max(this.scale, 1));
  }

  centre(x, y, scale) {
    this.place(this.canvas.clientWidth / 2 - x * scale, this.canvas.clientHeight / 2 - y * scale, scale);
  }

  pan(right, down) {
    this.place(this.x + right, this.y + down, this.scale);
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const scale = Math.min(Math.max(this.scale * factor, 0.005), 8);
    const ratio = scale / this.scale;
    this.place(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
  }

  place(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.group.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  onWheel(event) {
    event.preventDefault();
    const { left, top } = this.canvas.getBoundingClientRect();
    const rate = event.ctrlKey ? 0.01 : 0.002; // A pinch arrives as small turns of the wheel with Ctrl.
    this.zoom(Math.exp(-event.deltaY * rate), event.clientX - left, event.clientY - top);
  }

  onPress(press) {
    if (press.button !== 0) return;
    const { x, y } = this;
    const gesture = new AbortController();
    const options = { signal: gesture.signal };
    const onMove = (move) => {
      const [right, down] = [move.clientX - press.clientX, move.clientY - press.clientY];
      this.wasDragged ||= Math.hypot(right, down) > DRAG_THRESHOLD;
      if (this.wasDragged) this.place(x + right, y + down, this.scale);
    };
    this.wasDragged = false;
    addEventListener("pointermove", onMove, options);
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => gesture.abort(), options);
  }
}
