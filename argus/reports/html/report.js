// Filters, paging and copy buttons. The page reads without any of them.
"use strict";

const PAGE_SIZE = 25;
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#13;": "\r", "&amp;": "&" };
const form = document.getElementById("filters");
const filter = { verdict: "", text: "", severity: "", attack: "" };

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function button(className, label, onClick) {
  const node = Object.assign(document.createElement("button"), { className, type: "button" });
  node.textContent = label;
  node.addEventListener("click", onClick);
  return node;
}

function addCopyButtons(scope) {
  for (const command of scope.querySelectorAll(".command:not(:has(button))")) {
    const text = command.textContent;
    // The style sheet draws the label, so that it is never part of a selected command.
    const copy = button("copy", "", async () => {
      await navigator.clipboard.writeText(text);
      copy.classList.add("done");
    });
    copy.addEventListener("blur", () => copy.classList.remove("done"));
    copy.ariaLabel = "Copy the command";
    if (navigator.clipboard) command.prepend(copy);
  }
}

// A finding is an element, or the markup for one, which is parsed only when it is shown.
class Finding {
  constructor(node, html) {
    this.node = node;
    this.html = html;
    this.verdict = node ? node.dataset.verdict : html.match(/"(\w+)"/)[1];
  }

  has(text) {
    this.text ??= (this.html ?? this.node.outerHTML)
      .replace(/<dt>[^<]*<\/dt>/g, "\n")
      .replace(/<[^>]*>/g, "")
      .replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? " ")
      .toLowerCase();
    return this.text.includes(text);
  }

  element() {
    if (!this.node) {
      const template = document.createElement("template");
      template.innerHTML = this.html;
      this.node = template.content.firstChild;
    }
    return this.node;
  }
}

class Probe {
  constructor(node) {
    this.node = node;
    this.list = node.querySelector(".list");
    this.limit = PAGE_SIZE;
    node.addEventListener("toggle", () => node.open && this.show());
    if (node.open) this.show();
  }

  findings() {
    return (this.all ??= [...this.list.children].flatMap((child) =>
      child.localName === "noscript"
        ? child.textContent.split(/(?=<details )/).map((html) => new Finding(null, html))
        : new Finding(child),
    ));
  }

  matching() {
    const { severity, attack } = this.node.dataset;
    if (filter.severity && filter.severity !== severity) return [];
    if (filter.attack && !attack.split(" ").includes(filter.attack)) return [];
    const title = [...this.node.querySelectorAll(".name, .about")].map((part) => part.textContent);
    const named = title.join("\n").toLowerCase().includes(filter.text);
    return this.findings().filter(
      (finding) =>
        (!filter.verdict || finding.verdict === filter.verdict) &&
        (named || finding.has(filter.text)),
    );
  }

  show(matching = this.matching()) {
    const nodes = matching.slice(0, this.limit).map((finding) => finding.element());
    const rest = matching.length - nodes.length;
    if (rest) nodes.push(button("more", `Show more (${plural(rest, "finding")} left)`, this.more));
    this.list.replaceChildren(...nodes);
    addCopyButtons(this.list);
  }

  more = () => {
    const next = this.limit;
    this.limit += Math.min(this.limit, 20 * PAGE_SIZE);
    this.show();
    this.list.children[next].querySelector("summary").focus();
  };
}

const probes = [...document.querySelectorAll(".probe")].map((node) => new Probe(node));

function applyFilters() {
  Object.assign(filter, Object.fromEntries(new FormData(form)));
  filter.text = filter.text.trim().toLowerCase();
  const narrowed = Object.values(filter).some(Boolean);
  let findings = 0;
  let shown = 0;
  for (const probe of probes) {
    const matching = probe.matching();
    probe.node.hidden = narrowed && !matching.length;
    probe.limit = PAGE_SIZE;
    if (probe.node.open) probe.show(matching);
    findings += matching.length;
    shown += !probe.node.hidden;
  }
  document.getElementById("shown").textContent = shown
    ? `${plural(findings, "finding")} in ${plural(shown, "probe")}`
    : "No finding matches these filters";
}

function reveal(hash) {
  const node = document.getElementById(hash.slice(1));
  if (!node?.matches(".probe")) return;
  if (node.hidden) {
    form.reset();
    applyFilters();
  }
  node.open = true;
}

form.hidden = false;
form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
addEventListener("beforeprint", () => {
  for (const probe of probes) if (probe.node.matches(".fail, .warn")) probe.show();
});
addCopyButtons(document);
reveal(location.hash);
