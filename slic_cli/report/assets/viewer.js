// The viewer: which image, part and view are shown, and its buttons and keys.
const place = { index: 0, part: 0, view: "overlay" };
// What is on the canvas; null while it loads, so that an old picture is never under a new name.
let loaded = null;
// The loads of the current part, by file, which its views share.
let loads = new Map();
let requests = 0;
let frame = 0;

const camera = new Camera($("picture"), () => {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(redraw);
});
const currentPart = () => listed[place.index].parts[place.part];
const viewNames = () => Object.keys(currentPart()?.views ?? {});
const currentView = () => (viewNames().includes(place.view) ? place.view : viewNames()[0]);

function redraw() {
  $("picture").getContext("2d").reset();
  if (!loaded) return;
  paint($("picture"), camera, loaded);
  const percent = (100 * camera.scale) / loaded.part.step;
  $("zoom").textContent = `${percent.toFixed(percent < 10 ? 1 : 0)}%`;
  const isTooDense = loaded.view.borders && borderOpacity(loaded.part, camera) < 0.15;
  const remedy = loaded.part.marked ? "see the close-up" : "zoom in";
  $("message").textContent = isTooDense ? `Too fine to outline: ${remedy}` : "";
  $("stage").ariaBusy = "false";
}

function showImage(index, partIndex = 0) {
  place.index = (index + listed.length) % listed.length;
  const card = listed[place.index];
  place.part = card.parts[partIndex] ? partIndex : 0;
  loads = new Map();
  const details = [`(${grouped(place.index + 1)} of ${grouped(listed.length)})`, facts(card), card.own];
  $("caption").replaceChildren(element("b", { textContent: card.name }), ` ${details.filter(Boolean).join(" · ")}`);
  $("scope").textContent = currentPart()?.scope ?? "";
  const links = Object.entries(card.saved).map(([kind, href]) => element("a", { textContent: kind, href, target: "_blank" }));
  $("saved").replaceChildren("Saved files:", ...links.flatMap((link) => [link, " "]));
  const parts = card.parts.length > 1 ? ["whole", "close-up"] : [];
  showChoices($("parts"), parts, parts[place.part], (name) => showImage(place.index, parts.indexOf(name)));
  showView(place.view);
  camera.isFitted = true;
  if (currentPart()) camera.look(currentPart());
}

function showChoices(holder, names, chosen, choose) {
  const hadFocus = holder.contains(document.activeElement);
  const button = (name) => element("button", { textContent: name, ariaPressed: String(name === chosen), onclick: () => choose(name) });
  holder.replaceChildren(...names.map(button));
  if (hadFocus) (holder.children[names.indexOf(chosen)] ?? $("stage")).focus();
}

async function showView(wanted) {
  place.view = wanted;
  const [card, part, request] = [listed[place.index], currentPart(), ++requests];
  showChoices($("views"), viewNames(), currentView(), showView);
  queueMicrotask(remember); // apart, since Safari throws if the address changes very often
  loaded = null;
  redraw();
  $("stage").ariaBusy = String(Boolean(part));
  $("message").textContent = part ? "Loading…" : `There is no picture: ${card.note}.`;
  if (!part) return;
  const load = (suffix, loader) => loads.get(suffix) ?? loads.set(suffix, loader(fileOf(card, suffix), part)).get(suffix);
  const view = part.views[currentView()];
  const found = await Promise.all([
    view.picture && load(view.picture, loadPicture),
    (view.borders || view.means) && load(part.labels, loadLabels),
  ]).catch(() => null);
  if (request !== requests) return;
  if (found) loaded = { part, view, picture: found[0], labels: found[1] };
  else $("message").textContent = "A file of this report is missing: run slic report again.";
  redraw();
}

function flip(step) {
  const names = viewNames();
  if (names.length) showView(names.at((names.indexOf(currentView()) + step) % names.length));
}

function closeViewer() {
  $("viewer").close();
  focusCard(place.index);
}

const panBy = (right, down) => () => camera.pan((right * $("picture").width) / 8, (down * $("picture").height) / 8);
const KEYS = {
  arrowleft: () => showImage(place.index - 1),
  arrowright: () => showImage(place.index + 1),
  arrowup: () => flip(-1),
  arrowdown: () => flip(1),
  "+": () => camera.zoom(1.5),
  "=": () => camera.zoom(1.5),
  "-": () => camera.zoom(1 / 1.5),
  escape: closeViewer,
  0: () => camera.fit(),
  1: () => camera.zoom(1 / camera.scale),
  a: panBy(-1, 0),
  d: panBy(1, 0),
  w: panBy(0, -1),
  s: panBy(0, 1),
};
const WITH_SHIFT = { arrowleft: KEYS.a, arrowright: KEYS.d, arrowup: KEYS.w, arrowdown: KEYS.s };

document.onkeydown = (event) => {
  if (!$("viewer").open || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const action = (event.shiftKey && WITH_SHIFT[key]) || KEYS[key];
  if (!action) return;
  event.preventDefault();
  action();
};
$("previous").onclick = KEYS.arrowleft;
$("next").onclick = KEYS.arrowright;
$("zoom-in").onclick = KEYS["+"];
$("zoom-out").onclick = KEYS["-"];
$("fit").onclick = KEYS[0];
$("actual").onclick = KEYS[1];
$("close").onclick = closeViewer;
