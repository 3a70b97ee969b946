// Zooming and panning. Lengths are in the screen's own pixels, and the picture's top left corner is at (x, y).
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

class Camera {
  scale = 1;
  x = 0;
  y = 0;
  isFitted = true;
  #picture = { width: 1, height: 1 };
  #pointers = new Map();

  constructor(canvas, onMove) {
    Object.assign(this, { canvas, onMove });
    new ResizeObserver(() => this.look(this.#picture)).observe(canvas);
    canvas.onwheel = (event) => {
      event.preventDefault();
      // A pinch on a touchpad arrives as small turns of the wheel with Ctrl held.
      const turn = clamp(event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1), -200, 200);
      this.zoom(Math.exp(-turn / 400), this.#pointOf(event));
    };
    canvas.ondblclick = (event) => this.zoom(2, this.#pointOf(event));
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#pointOf(event));
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => this.#pointers.has(event.pointerId) && this.#drag(event);
  }

  // Takes a picture's size, and measures the canvas again.
  look(picture) {
    this.#picture = picture;
    const { width, height } = this.canvas.getBoundingClientRect();
    if (!width) return;
    Object.assign(this.canvas, { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) });
    if (this.isFitted) this.fit();
    else this.move(this.scale, this.x, this.y);
  }

  fit() {
    this.move(this.#fitted, 0, 0);
  }

  // The given point of the canvas stays where it is.
  zoom(factor, { x, y } = { x: this.canvas.width / 2, y: this.canvas.height / 2 }) {
    const scale = clamp(this.scale * factor, Math.min(1, this.#fitted), Math.max(64 * devicePixelRatio, this.#fitted));
    this.move(scale, x - ((x - this.x) * scale) / this.scale, y - ((y - this.y) * scale) / this.scale);
  }

  pan(right, down) {
    this.move(this.scale, this.x - right, this.y - down);
  }

  // A picture smaller than the canvas is centred, and a larger one always covers it.
  move(scale, x, y) {
    const within = (offset, spare) => Math.round(spare > 0 ? spare / 2 : clamp(offset, spare, 0));
    this.scale = scale;
    this.x = within(x, this.canvas.width - this.#picture.width * scale);
    this.y = within(y, this.canvas.height - this.#picture.height * scale);
    this.isFitted = scale === this.#fitted;
    this.onMove();
  }

  get #fitted() {
    return Math.min(this.canvas.width / this.#picture.width, this.canvas.height / this.#picture.height);
  }

  #pointOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: (event.clientX - left) * devicePixelRatio, y: (event.clientY - top) * devicePixelRatio };
  }

  // The middle of the first two pointers, and the distance between them.
  get #grip() {
    const [one, other = one] = this.#pointers.values();
    return { x: (one.x + other.x) / 2, y: (one.y + other.y) / 2, spread: Math.hypot(one.x - other.x, one.y - other.y) };
  }

  #drag(event) {
    const before = this.#grip;
    this.#pointers.set(event.pointerId, this.#pointOf(event));
    const after = this.#grip;
    if (before.spread && after.spread) this.zoom(after.spread / before.spread, before);
    this.pan(before.x - after.x, before.y - after.y);
  }
}
