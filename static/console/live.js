// Keeps part of a page up to date, by fetching the page again every `data-live` milliseconds.

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function fetchPage(address) {
  const response = await fetch(address);
  if (response.status >= 500) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** Once the page no longer has the region, as when a job ends, the whole page is loaded. */
export async function keepLive(region, prepare, say) {
  const source = region.dataset.source || location.pathname + location.search;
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
    const inUse = region.contains(document.activeElement);
    if (!inUse && fresh.innerHTML !== region.innerHTML) region.replaceChildren(...fresh.childNodes);
  }
}
