// The address holds the filter, the order and the open image. Opening the viewer adds an entry, so Back closes it.
// The scroll position and the zoom change too often for the history, and wait out a reload in sessionStorage.
let isViewing = false;

function remember() {
  const { index, part, view } = place;
  const viewed = isViewing ? { image: listed[index].name, part, view } : {};
  const address = new URLSearchParams({ filter: $("filter").value, sort: $("sort").value, ...viewed });
  if (location.hash !== `#${address}`) history.replaceState(isViewing ? history.state : null, "", `#${address}`);
}

function openViewer(index, part) {
  isViewing = true;
  if (!$("viewer").open) $("viewer").showModal();
  showImage(index, part);
}

function enterViewer(index) {
  remember();
  history.pushState({ isAboveGrid: true }, "");
  openViewer(index);
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const filter = address.get("filter") ?? "";
  const sort = Object.hasOwn(ORDERS, address.get("sort")) ? address.get("sort") : "worst";
  if (!listed.length || filter !== $("filter").value || sort !== $("sort").value) {
    [$("filter").value, $("sort").value] = [filter, sort];
    list();
  }
  const index = listed.findIndex((card) => card.name === address.get("image"));
  if (index >= 0) {
    place.view = address.get("view") ?? place.view;
    openViewer(index, Number(address.get("part")));
  } else if (isViewing) {
    leaveViewer();
  }
}

function leaveViewer() {
  isViewing = false;
  closeViewer();
  remember();
}

$("viewer").onclose = () => {
  if (!isViewing || $("viewer").open) return; // Back has closed it
  if (history.state?.isAboveGrid) history.back();
  else leaveViewer();
};
addEventListener("popstate", followAddress);
addEventListener("pagehide", () => {
  const zoomed = isViewing && !camera.isFitted && [camera.scale, camera.x, camera.y];
  sessionStorage.slicPlace = JSON.stringify({ href: location.href, scroll: scrollY, zoomed });
});
history.scrollRestoration = "manual";
followAddress();
const left = JSON.parse(sessionStorage.slicPlace ?? "{}");
if (left.href === location.href) {
  addPagesUntil(() => document.body.offsetHeight >= left.scroll + innerHeight);
  scrollTo(0, left.scroll);
  if (left.zoomed) camera.move(...left.zoomed);
}
