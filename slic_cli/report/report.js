"use strict";
const $ = (id) => document.getElementById(id);
const cards = JSON.parse($("cards").textContent);
const source = (card, view) => `${$("cards").dataset.folder}/${card.id}.${view}.jpg`;

// Cards are added a page at a time, which keeps tens of thousands of images responsive.
const PAGE = 200;
const ORDERS = {
  worst: (a, b) => (a.score ?? 2) - (b.score ?? 2),
  best: (a, b) => (b.score ?? -1) - (a.score ?? -1),
  name: () => 0,
};
let listed = [];
let current = 0;
let view = "overlay";
let zoom = { scale: 1, x: 0, y: 0 };

// Names only ever enter the page as text.
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function facts(card) {
  const score = card.score === null ? card.note : `explained ${card.score.toFixed(3)}`;
  return `${score} · ${card.count} superpixels · ${card.shape}`;
}

function list() {
  const wanted = $("filter").value.trim().toLowerCase();
  listed = cards.filter((card) => card.name.toLowerCase().includes(wanted)).sort(ORDERS[$("sort").value]);
  $("shown").textContent = `${listed.length.toLocaleString()} of ${cards.length.toLocaleString()} images`;
  $("grid").replaceChildren();
  addPage();
}

function addPage() {
  const start = $("grid").children.length;
  listed.slice(start, start + PAGE).forEach((card, offset) => {
    const button = element("button", { className: "card", title: `${card.name}\n${facts(card)}` });
    if (card.views.length) button.append(element("img", { loading: "lazy", alt: "", src: source(card, "thumbnail") }));
    button.append(element("b", { textContent: card.name }), element("small", { textContent: facts(card) }));
    button.onclick = () => {
      $("viewer").showModal();
      openCard(start + offset);
    };
    $("grid").append(button);
  });
  $("more").hidden = start + PAGE >= listed.length;
}

function openCard(index) {
  current = (index + listed.length) % listed.length;
  setZoom(1, 0, 0);
  showView(view);
}

function showView(wanted) {
  const card = listed[current];
  view = card.views.includes(wanted) ? wanted : card.views[0];
  $("picture").hidden = !view;
  if (view) $("picture").src = source(card, view);
  $("caption").textContent = `${card.name} (${current + 1} of ${listed.length}) · ${facts(card)}`;
  $("views").replaceChildren(
    ...card.views.map((name) =>
      element("button", { textContent: name, ariaPressed: String(name === view), onclick: () => showView(name) }),
    ),
  );
}

function flip(step) {
  const { views } = listed[current];
  showView(views[(views.indexOf(view) + step + views.length) % views.length]);
}

function setZoom(scale, x, y) {
  const within = (offset, length) => Math.min(0, Math.max(length * (1 - scale), offset));
  zoom = { scale, x: within(x, $("stage").clientWidth), y: within(y, $("stage").clientHeight) };
  $("picture").style.transform = `translate(${zoom.x}px, ${zoom.y}px) scale(${scale})`;
  $("picture").classList.toggle("close-up", scale > 1);
}

// The point (x, y) of the stage stays where it is.
function zoomBy(factor, x = $("stage").clientWidth / 2, y = $("stage").clientHeight / 2) {
  const scale = Math.min(40, Math.max(1, zoom.scale * factor));
  const change = scale / zoom.scale;
  setZoom(scale, x - (x - zoom.x) * change, y - (y - zoom.y) * change);
}

const KEYS = {
  ArrowLeft: () => openCard(current - 1),
  ArrowRight: () => openCard(current + 1),
  ArrowUp: () => flip(-1),
  ArrowDown: () => flip(1),
  "+": () => zoomBy(1.5),
  "=": () => zoomBy(1.5),
  "-": () => zoomBy(1 / 1.5),
  0: () => setZoom(1, 0, 0),
};

document.onkeydown = (event) => {
  if (!$("viewer").open || !(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
};
$("stage").onwheel = (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 400), event.clientX, event.clientY - $("stage").offsetTop);
};
$("stage").onpointermove = (event) => {
  if (event.buttons) setZoom(zoom.scale, zoom.x + event.movementX, zoom.y + event.movementY);
};
$("previous").onclick = KEYS.ArrowLeft;
$("next").onclick = KEYS.ArrowRight;
$("zoom-in").onclick = KEYS["+"];
$("zoom-out").onclick = KEYS["-"];
$("close").onclick = () => $("viewer").close();
$("filter").oninput = $("sort").onchange = list;
$("more").onclick = addPage;
new IntersectionObserver(([end]) => end.isIntersecting && addPage(), { rootMargin: "600px" }).observe($("more"));
list();
