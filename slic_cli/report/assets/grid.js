// The list of images and of failures, with its filter and order.
const $ = (id) => document.getElementById(id);
const cards = JSON.parse($("cards").textContent);
const fileOf = (card, suffix) => `${$("cards").dataset.folder}/${card.id}.${suffix}`;

// Cards are added a page at a time, which keeps tens of thousands of images responsive.
const PAGE = 200;
const ORDERS = {
  worst: (a, b) => (a.score ?? 2) - (b.score ?? 2),
  best: (a, b) => (b.score ?? -1) - (a.score ?? -1),
  name: () => 0,
};
let listed = [];

// Names only ever enter the page as text.
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const grouped = (number) => number.toLocaleString("en");

function facts(card) {
  const score = card.score === null ? card.note : `explained ${card.score.toFixed(3)}`;
  return [score, `${grouped(card.count)} superpixel${card.count === 1 ? "" : "s"}`, card.shape, card.plane].filter(Boolean).join(" · ");
}

// Ignores case, accents (however they are encoded), the kind of slash, and a leading "./".
const searchable = (text) =>
  text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replaceAll("\\", "/").replace(/^\.\//, "");

// Part of the name or of the path as typed, or a longer path that ends with the name.
function matches({ name, path }, wanted) {
  if (!wanted) return true;
  return searchable(name).includes(wanted) || searchable(path).includes(wanted) || wanted.endsWith(`/${searchable(name)}`);
}

// Returns how many failures match.
function filterFailures(wanted) {
  let total = 0;
  for (const group of $("failures").children) {
    const rows = [...group.querySelectorAll("li")];
    const hasReason = searchable(group.querySelector("summary").lastChild.textContent).includes(wanted);
    for (const row of rows) {
      row.hidden = !(hasReason || matches(row.dataset, wanted) || searchable(row.textContent).includes(wanted));
    }
    const count = rows.filter((row) => !row.hidden).length;
    group.querySelector("b").textContent = grouped(count);
    group.hidden = !count;
    group.open = count <= 5;
    total += count;
  }
  return total;
}

function list() {
  const wanted = searchable($("filter").value.trim());
  listed = cards.filter((card) => matches(card, wanted)).sort(ORDERS[$("sort").value]);
  const failed = filterFailures(wanted);
  $("shown").textContent = `${grouped(listed.length)} of ${grouped(cards.length)} images`;
  if (wanted && failed) $("shown").append(`, and ${grouped(failed)} that failed`);
  $("grid").replaceChildren();
  addPage();
}

function addPage() {
  const start = $("grid").children.length;
  listed.slice(start, start + PAGE).forEach((card, offset) => {
    const button = element("button", { className: "card", title: card.path, onclick: () => enterViewer(start + offset) });
    const frame = element("span", { className: "frame" });
    if (card.thumbnail) frame.append(element("img", { loading: "lazy", alt: "", src: fileOf(card, card.thumbnail) }));
    button.append(frame, element("b", { textContent: card.name }), element("small", { textContent: facts(card) }));
    if (card.own) button.append(element("small", { className: "own", textContent: card.own }));
    $("grid").append(button);
  });
  $("more").hidden = start + PAGE >= listed.length;
}

function addPagesUntil(isEnough) {
  while (!$("more").hidden && !isEnough()) addPage();
}

function focusCard(index) {
  addPagesUntil(() => index < $("grid").children.length);
  $("grid").children[index]?.focus({ preventScroll: true });
  $("grid").children[index]?.scrollIntoView({ block: "nearest" });
}

$("filter").oninput = $("sort").onchange = () => {
  list();
  scrollTo(0, 0);
  remember();
};
$("more").onclick = addPage;
new IntersectionObserver(([end]) => end.isIntersecting && addPage(), { rootMargin: "600px" }).observe($("more"));
