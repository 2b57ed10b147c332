// Keeps a page current: fetches it again, and changes only what differs. Focus, typed text,
// selections and zoom all survive. If that fails, the page says how old it is.
"use strict";

const refresh = (() => {
  const SHORTEST_WAIT_MS = 2000;
  const TIMEOUT_MS = 15000;
  const notice = document.querySelector("#stale");
  let updated = new Date();
  let timer;
  let latest = 0;

  const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;

  function patch(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    if ("keep" in old.dataset && "keep" in fresh.dataset) return;
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const spare = [...old.childNodes];
    const wanted = [...fresh.childNodes].map((child) => {
      const index = spare.findIndex((node) => keyOf(node) === keyOf(child));
      if (index < 0) return child;
      const [match] = spare.splice(index, 1);
      patch(match, child);
      return match;
    });
    spare.forEach((node) => node.remove());
    wanted.forEach((node, i) => {
      if (old.childNodes[i] !== node) old.insertBefore(node, old.childNodes[i] ?? null);
    });
  }

  async function fetchPage() {
    const response = await fetch(location.href, {
      headers: { Accept: "text/html" },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.redirected) location.reload(); // To the sign-in page.
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) throw new Error(page.querySelector(".empty h3")?.textContent, { cause: "refused" });
    return page;
  }

  function show(problem) {
    const since = `${updated.toISOString().slice(0, 19).replace("T", " ")} UTC`;
    notice.textContent = problem && `${problem} This page shows how things were at ${since}.`;
    notice.hidden = !problem;
    document.body.classList.toggle("stale", Boolean(problem));
  }

  async function refresh() {
    clearTimeout(timer);
    const mine = ++latest;
    const started = performance.now();
    try {
      const page = await fetchPage();
      if (mine !== latest) return;
      for (const part of [".bar nav", "main"]) patch(document.querySelector(part), page.querySelector(part));
      document.title = page.title;
      drawPlots();
      updated = new Date();
      show("");
    } catch (error) {
      if (mine !== latest) return;
      show((error.cause === "refused" && error.message) || "The daemon is not answering.");
    }
    // A busy daemon is asked less often, and so is any daemon by a tab that nobody can see.
    const wait = Math.min(10 * (performance.now() - started), TIMEOUT_MS);
    timer = setTimeout(refresh, document.hidden ? 60000 : Math.max(SHORTEST_WAIT_MS, wait));
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  timer = setTimeout(refresh, SHORTEST_WAIT_MS);
  return refresh;
})();
