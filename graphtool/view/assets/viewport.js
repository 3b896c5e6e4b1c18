// Pan and zoom of one SVG group, by pointer, wheel and pinch.

const LEAST_READABLE_SCALE = 0.9;
const READING_SCALE = 1.15;
const NATURAL_SCALE = 1.4;
const DRAG_THRESHOLD = 4;
const MARGIN = 16;

class Viewport {
  // `onMove` is told of each change.
  constructor(canvas, onMove) {
    this.canvas = canvas;
    this.onMove = onMove;
    this.wasDragged = false;
    this.pointers = new Map();
    this.measure();
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.onPress(event));
    addEventListener("pointermove", (event) => this.onDrag(event));
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => this.pointers.delete(event.pointerId));
    new ResizeObserver(() => this.onResize()).observe(canvas);
  }

  measure() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  // The middle of the window in the drawing's own units, and the scale. Null until the picture is moved.
  get view() {
    return this.arrange ? null : [(this.width / 2 - this.x) / this.scale, (this.height / 2 - this.y) / this.scale, this.scale];
  }

  // A drawing too large to read whole is shown from its `start`, such as the first input.
  show(group, start) {
    this.group = group;
    this.bounds = group.getBBox();
    this.measure();
    this.keep(() => {
      if (this.fittingScale() >= LEAST_READABLE_SCALE) return this.centreOn(this.bounds, this.fittingScale());
      const narrower = Math.max(...this.scalesToFit());
      this.centreOn(start?.getBBox() ?? { ...this.origin(), width: 0, height: 0 }, clamped(narrower, LEAST_READABLE_SCALE, READING_SCALE));
    });
  }

  origin() {
    const { x, y, width, height } = this.bounds;
    return width > height ? { x, y: y + height / 2 } : { x: x + width / 2, y };
  }

  scalesToFit() {
    return [(this.width - MARGIN) / this.bounds.width, (this.height - MARGIN) / this.bounds.height];
  }

  fittingScale() {
    return clamped(Math.min(...this.scalesToFit()), 0.005, NATURAL_SCALE);
  }

  fit() {
    this.keep(() => this.centreOn(this.bounds, this.fittingScale()));
  }

  // Arrange the picture now, and again after each resize until it is moved.
  keep(arrange) {
    arrange();
    this.arrange = arrange;
  }

  isInView(element) {
    const [inner, outer] = [element, this.canvas].map((each) => each.getBoundingClientRect());
    return inner.left >= outer.left && inner.right <= outer.right && inner.top >= outer.top && inner.bottom <= outer.bottom;
  }

  reveal(element) {
    if (this.isInView(element) && this.scale >= LEAST_READABLE_SCALE) return;
    const scale = Math.max(this.scale, 1);
    this.keep(() => this.centreOn(element.getBBox(), scale));
    this.arrange = null;
  }

  // As near to the middle as leaves no window space empty that the drawing could fill.
  centreOn(box, scale) {
    const middle = (wanted, start, length, room) => {
      const half = (room / 2 - MARGIN) / scale;
      return length <= 2 * half ? start + length / 2 : clamped(wanted, start + half, start + length - half);
    };
    const { x, y, width, height } = this.bounds;
    this.centre(middle(box.x + box.width / 2, x, width, this.width), middle(box.y + box.height / 2, y, height, this.height), scale);
  }

  centre(x, y, scale) {
    this.place(this.width / 2 - x * scale, this.height / 2 - y * scale, scale);
  }

  pan(right, down) {
    this.place(this.x + right, this.y + down, this.scale);
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = clamped(this.scale * factor, 0.005, 8);
    const ratio = scale / this.scale;
    this.place(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
  }

  place(x, y, scale) {
    Object.assign(this, { x, y, scale, arrange: null });
    this.group.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.onMove();
  }

  onResize() {
    const { view, arrange, width, height } = this;
    this.measure();
    if (!this.group || (width === this.width && height === this.height)) return;
    if (arrange) this.keep(arrange);
    else this.centre(...view);
    const selected = this.canvas.querySelector(".selected");
    if (selected && this.scale >= LEAST_READABLE_SCALE && !view) this.reveal(selected);
  }

  position(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  onWheel(event) {
    event.preventDefault();
    const { deltaX, deltaY } = event;
    // A touchpad's pinch arrives as small turns of the wheel with Ctrl.
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(clamped(-deltaY / 100, -0.25, 0.25)), ...this.position(event));
    else if (event.shiftKey) this.scroll(deltaX || deltaY, 0);
    else this.scroll(deltaX, deltaY);
  }

  // It stops when the drawing's edge reaches the middle of the window.
  scroll(right, down) {
    const allowed = (step, start, length, room) =>
      clamped(step, Math.min(start - room / 2, 0), Math.max(start + length - room / 2, 0));
    const { bounds, scale } = this;
    this.pan(
      -allowed(right, this.x + bounds.x * scale, bounds.width * scale, this.width),
      -allowed(down, this.y + bounds.y * scale, bounds.height * scale, this.height),
    );
  }

  onPress(event) {
    if (event.button !== 0) return;
    if (event.isPrimary) this.pointers.clear();
    this.pointers.set(event.pointerId, this.position(event));
    this.wasDragged = this.pointers.size > 1;
  }

  // What lies under each finger stays under it.
  onDrag(event) {
    const from = this.pointers.get(event.pointerId);
    if (!from) return;
    const to = this.position(event);
    const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    this.wasDragged ||= distance(from, to) > DRAG_THRESHOLD;
    if (!this.wasDragged) return;
    this.pointers.set(event.pointerId, to);
    const other = [...this.pointers.values()].find((each) => each !== to);
    const share = other ? 0.5 : 1;
    this.pan(share * (to[0] - from[0]), share * (to[1] - from[1]));
    if (other && distance(from, other)) {
      this.zoom(distance(to, other) / distance(from, other), (to[0] + other[0]) / 2, (to[1] + other[1]) / 2);
    }
  }
}

function clamped(value, least, most) {
  return Math.min(Math.max(value, least), most);
}
