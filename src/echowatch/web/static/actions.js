// Sends the buttons of an alarm's page to the API.
"use strict";

(() => {
  const form = document.querySelector("#respond");
  if (!form) return;
  const { why, who, hours, also } = form.elements;
  const complain = (text) => (form.querySelector("[role=alert]").textContent = text);
  let busy = false;
  if (who) who.value = localStorage.getItem("who") ?? "";

  async function send(action) {
    const response = await fetch(`/api/v1/alarms/${form.dataset.alarm}/${action}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({
        why: why.value,
        who: who?.value,
        hours: Number(hours.value),
        also: also.checked ? JSON.parse(also.value) : [],
      }),
    });
    complain(response.ok ? "" : (await response.json()).detail);
    if (response.ok) [why.value, also.checked] = ["", false];
    if (who) localStorage.setItem("who", who.value);
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("click", async ({ target }) => {
    if (!target.matches("button") || busy) return;
    busy = true;
    await send(target.value).catch(() => complain("The daemon did not answer. Check the history, and try again."));
    await refresh();
    busy = false;
  });
})();
