// Loads a view's picture and ids, and paints them. Borders and means are drawn from the ids at the screen's own
// resolution, so a border is a thin line between two pixels at any zoom.
const BORDER = [255, 224, 0];
// Borders fade as superpixels shrink from the second of these widths on the screen to the first: they would hide all.
const [NO_BORDERS, FULL_BORDERS] = [3, 14];

const lineWidth = () => Math.max(1, Math.floor(devicePixelRatio));
const whenLoaded = (node) => new Promise((resolve, reject) => Object.assign(node, { onload: resolve, onerror: reject }));

async function loadPicture(src) {
  const picture = element("img", { src });
  await whenLoaded(picture);
  return picture;
}

// A page opened from disk may neither fetch files nor read a picture's pixels, so the ids come as a script.
// encode_labels in encoding.py describes its contents.
async function loadLabels(src, { width, height }) {
  const script = element("script", { src });
  await whenLoaded(document.head.appendChild(script)).finally(() => script.remove());
  const packed = await fetch(`data:;base64,${script.labels}`);
  const words = new Uint32Array(await new Response(packed.body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  const runs = words[0];
  const colors = words.subarray(1 + 2 * runs);
  const ids = new (colors.length > 0xffff ? Uint32Array : Uint16Array)(width * height);
  for (let run = 1, start = 0; run <= runs; start += words[run++]) ids.fill(words[runs + run], start, start + words[run]);
  return { ids, colors };
}

// The picture's pixel under each of `count` screen pixels from `first`.
const pixelsUnder = (first, count, offset, scale, length) =>
  Int32Array.from({ length: count }, (_, at) => Math.min(length - 1, Math.floor((first + at + 0.5 - offset) / scale)));

// A canvas for the `box` of the screen, with mean colours or with borders of the given opacity.
function labelLayer({ ids, colors }, part, camera, box, { means, opacity }) {
  const line = lineWidth();
  const columns = pixelsUnder(box.x, box.width + line, camera.x, camera.scale, part.width);
  const rows = pixelsUnder(box.y, box.height + line, camera.y, camera.scale, part.height);
  const image = new ImageData(box.width, box.height);
  const pixels = new Uint32Array(image.data.buffer);
  const [border] = new Uint32Array(Uint8Array.of(...BORDER, 255 * opacity).buffer);
  for (let y = 0, at = 0; y < box.height; y++) {
    const [row, below] = [rows[y] * part.width, rows[y + line] * part.width];
    for (let x = 0; x < box.width; x++, at++) {
      const id = ids[row + columns[x]];
      if (means) pixels[at] = colors[id];
      else if (id !== ids[row + columns[x + line]] || id !== ids[below + columns[x]]) pixels[at] = border;
    }
  }
  const layer = new OffscreenCanvas(box.width, box.height);
  layer.getContext("2d").putImageData(image, 0, 0);
  return layer;
}

function checkerboard(context) {
  const side = Math.round(8 * devicePixelRatio);
  const tile = new OffscreenCanvas(2 * side, 2 * side).getContext("2d");
  tile.fillStyle = "#eee";
  tile.fillRect(0, 0, 2 * side, 2 * side);
  tile.fillStyle = "#bbb";
  tile.fillRect(side, 0, side, side);
  tile.fillRect(0, side, side, side);
  return context.createPattern(tile.canvas, "repeat");
}

function borderOpacity(part, camera) {
  const width = (part.cell * camera.scale) / lineWidth();
  return clamp((width - NO_BORDERS) / (FULL_BORDERS - NO_BORDERS), 0, 1);
}

function paint(canvas, camera, { part, view, picture, labels }) {
  const context = canvas.getContext("2d");
  const [width, height] = [part.width * camera.scale, part.height * camera.scale];
  const box = { x: Math.max(0, camera.x), y: Math.max(0, camera.y) };
  box.width = Math.max(1, Math.min(canvas.width, Math.round(camera.x + width)) - box.x);
  box.height = Math.max(1, Math.min(canvas.height, Math.round(camera.y + height)) - box.y);
  context.fillStyle = checkerboard(context);
  context.fillRect(box.x, box.y, box.width, box.height);
  context.imageSmoothingEnabled = camera.scale < 1;
  context.imageSmoothingQuality = "high";
  if (picture) context.drawImage(picture, camera.x, camera.y, width, height);
  if (view.means) context.drawImage(labelLayer(labels, part, camera, box, { means: true }), box.x, box.y);
  if (view.borders) {
    // Once there is room for it, a shadow keeps the line visible on white and yellow.
    const shift = camera.scale >= 4 * lineWidth() ? lineWidth() : 0;
    if (shift) Object.assign(context, { shadowColor: "#0009", shadowOffsetX: shift, shadowOffsetY: shift });
    context.drawImage(labelLayer(labels, part, camera, box, { opacity: borderOpacity(part, camera) }), box.x, box.y);
  }
  if (part.marked) {
    const [left, top, across, down] = part.marked.map((length) => length * camera.scale);
    Object.assign(context, { strokeStyle: "#00e5ff", lineWidth: 2 * devicePixelRatio });
    context.strokeRect(camera.x + left, camera.y + top, across, down);
  }
}
