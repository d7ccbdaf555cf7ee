// Every page works without this. It adds copy buttons, and follows a delivery or an erasure that is under way.

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // The clipboard is closed to pages on plain HTTP.
      getSelection().selectAllChildren(source);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

// Reloading a page that shows a secret must not send its form again.
const address = document.querySelector("[data-address]")?.dataset.address;
if (address) history.replaceState(null, "", address);

// A form that is sent again after Back is a new request, and not a second tap.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const nonce of document.getElementsByName("nonce")) nonce.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
});

// The page and DOMParser read a noscript element differently.
function textOf(element) {
  element.querySelector("noscript")?.remove();
  return element.textContent;
}

async function follow(live) {
  // A button that has been pressed must stay, with its form's nonce.
  let submitted = false;
  addEventListener("submit", () => (submitted = true));
  addEventListener("pageshow", () => (submitted = false));
  for (let wait = 400; live?.dataset.follow; wait = Math.min(wait * 1.3, 10000)) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (document.hidden || submitted) continue;
    const answer = await fetch(live.dataset.follow).catch(() => null);
    if (!answer || answer.status >= 429) continue;
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("live");
    if (!fresh) return;
    if (submitted) continue;
    live.dataset.follow = fresh.dataset.follow ?? "";
    if (textOf(fresh) === textOf(live)) continue; // or a screen reader would say it again
    live.replaceChildren(...fresh.childNodes);
  }
}
follow(document.getElementById("live"));
