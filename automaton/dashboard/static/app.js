// Keys, dialogs, and the refreshing of a page while something runs. Each page can be read without it.
const SETTLING_MS = 500; // a key typed ahead, or a second click, must not decide on the next item unseen
const BUSY_MS = 1500;
const WATCHING_MS = 15000; // for a run to begin
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// For unlock.js. Unlike cookies, storage is separate for each port.
localStorage.setItem("prefix", document.documentElement.dataset.prefix);

function settle() {
  const buttons = all("[data-decides]");
  for (const button of buttons) button.disabled = true;
  setTimeout(() => buttons.forEach((button) => (button.disabled = false)), SETTLING_MS);
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) target.form.requestSubmit();
  if (key === "Escape") all(".menu").forEach((menu) => (menu.open = false));
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || document.querySelector("dialog[open]")) return;
  const wanted = all("[data-key]").find((each) => each.dataset.key === key);
  if (wanted) {
    event.preventDefault();
    wanted.click();
  }
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
  if (!target.closest(".menu")) all(".menu").forEach((menu) => (menu.open = false));
});

document.addEventListener("submit", ({ target }) => {
  if (target.method === "post") all("[data-decides]").forEach((button) => (button.disabled = true));
});

// Each live region as the server last sent it, which is not what the reader has since opened or closed.
const sent = new Map(all("[data-live], #notices > *").map((region) => [region.id, region.outerHTML]));

function replace(old, fresh) {
  const focusable = (region) => all("a, button, summary, pre[tabindex]", region);
  const focused = focusable(old).indexOf(document.activeElement);
  const opened = new Map(all("details[id]", old).map((each) => [each.id, each.open]));
  for (const each of all("details[id]", fresh)) each.open = opened.get(each.id) ?? each.open;
  const { scrollTop, scrollLeft } = old;
  old.replaceWith(fresh);
  fresh.scrollTo(scrollLeft, scrollTop);
  focusable(fresh)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // Another tab may have been told first how an action ended.
  for (const notice of all("#notices > [data-busy]")) if (!page.getElementById(notice.id)) notice.remove();
  for (const fresh of all("[data-live], #notices > *", page)) {
    if (sent.get(fresh.id) === fresh.outerHTML) continue;
    sent.set(fresh.id, fresh.outerHTML);
    const old = document.getElementById(fresh.id);
    if (old) replace(old, fresh);
    else if (fresh.matches(".notice")) document.getElementById("notices").append(fresh);
  }
}

async function follow() {
  if (!document.hidden && getSelection().isCollapsed) {
    const failed = await refresh().then(() => false, () => true);
    document.getElementById("offline").hidden = !failed;
  }
  schedule();
}

function schedule() {
  if (document.querySelector("[data-busy]")) setTimeout(follow, BUSY_MS);
  else if (document.querySelector("[data-watch]")) setTimeout(follow, WATCHING_MS);
}

addEventListener("pageshow", settle);
settle();
schedule();
const current = document.querySelector(".queue [aria-current]");
const queue = current?.parentElement;
queue?.scrollTo(current.offsetLeft - 16, current.offsetTop - queue.clientHeight / 2);
