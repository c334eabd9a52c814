// Keeps part of a page up to date, by fetching the page again every `data-live` milliseconds.

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function fetchPage(address) {
  const response = await fetch(address);
  if (response.status >= 500) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function isBeingCopied(region) {
  const selection = getSelection();
  return !selection.isCollapsed && region.contains(selection.anchorNode);
}

/** The focus and any sideways scroll stay where they were. */
function replace(region, fresh) {
  const named = (each) => each.id || each.getAttribute("href") || each.ariaLabel || each.textContent;
  const focused = region.contains(document.activeElement) && named(document.activeElement);
  const scrolled = region.querySelector(".scroll")?.scrollLeft ?? 0;
  region.replaceChildren(...fresh.childNodes);
  region.querySelector(".scroll")?.scrollTo(scrolled, 0);
  const controls = [...region.querySelectorAll("a, button, input, [tabindex]")];
  controls.find((each) => named(each) === focused)?.focus({ preventScroll: true });
}

/** Once the page no longer has the region, as when a job ends, the whole page is loaded. */
export async function keepLive(region, prepare, say) {
  const source = region.dataset.source || location.pathname + location.search;
  let shown = region.innerHTML;
  for (let wasAway = false; ; ) {
    await pause(Number(region.dataset.live));
    if (document.hidden) continue;
    const page = await fetchPage(source).catch(() => null);
    if (!page || wasAway) say(page ? "" : "The server is not answering. Trying again…");
    wasAway = !page;
    if (!page) continue;
    const fresh = page.getElementById(region.id);
    if (!fresh) return region.dataset.source ? location.replace(source) : location.reload();
    prepare(fresh);
    if (fresh.innerHTML !== shown && !isBeingCopied(region)) {
      shown = fresh.innerHTML;
      replace(region, fresh);
    }
  }
}
