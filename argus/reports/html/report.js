// Filters, search, paging, links and copy buttons. The page reads without any of them.
"use strict";

const PAGE_SIZE = 25;
// A search opens only so much, so that a common word stays quick.
const OPENED_PROBES = 10;
const OPENED_FINDINGS = 3;
const MAX_HITS = 50;
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#13;": "\r", "&amp;": "&" };
// Rows that Argus words alike for many findings. A search leaves them out.
const TOLD = ["story", "why", "fix", "command"];
const TOLD_ROW = new RegExp(`<dd class="(?:${TOLD.join("|")})">.*?(?=<dt>|</dl>)`, "gs");
const SEARCHED = `summary > :is(code, span), dl > dd:not(.${TOLD.join(", .")})`;

const form = document.getElementById("filters");
const filter = { verdict: "", text: "", severity: "", attack: "", topic: "" };
let pattern = null;

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const create = (name, fields) => Object.assign(document.createElement(name), fields);

function button(className, label, onClick) {
  const node = create("button", { className, type: "button", textContent: label });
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

function markHits(parts) {
  for (const part of parts) {
    const old = part.querySelectorAll(".hit");
    for (const hit of old) hit.replaceWith(...hit.childNodes);
    if (old.length) part.normalize();
    if (pattern) markHitsIn(part);
  }
}

// A hit may run across several text nodes, as where it overlaps a proof.
function markHitsIn(part) {
  const hits = [];
  for (const found of part.textContent.matchAll(pattern)) {
    if (hits.unshift([found.index, found.index + found[0].length]) === MAX_HITS) break;
  }
  const walker = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (hits.length && walker.nextNode()) texts.push(walker.currentNode);
  let offset = 0;
  for (const text of texts) {
    const { length } = text;
    // The last first, so that a split moves no hit that is still to come.
    for (const [start, end] of hits) {
      const [from, to] = [Math.max(start - offset, 0), Math.min(end - offset, length)];
      if (from >= to) continue;
      text.splitText(to);
      const hit = text.splitText(from);
      const mark = create("mark", { className: "hit" });
      hit.replaceWith(mark);
      mark.append(hit);
    }
    offset += length;
  }
}

// Opens things for as long as a search or a printout needs them, and no longer.
class Unfolder {
  opened = new Set();

  open(node) {
    if (!node.open) this.opened.add(node);
    node.open = true;
  }

  restore() {
    for (const node of this.opened) node.open = false;
    this.opened.clear();
  }
}

const forFilter = new Unfolder();
const forPaper = new Unfolder();

// A finding is an element, or the markup for one, which is parsed only when it is shown.
class Finding {
  constructor(node, html) {
    this.node = node;
    this.html = html;
    const [, verdict, topics] = node
      ? [null, node.dataset.verdict, node.dataset.topics]
      : html.match(/"(\w+)"(?: data-topics="([^"]*)")?/);
    this.verdict = verdict;
    this.topics = topics?.split(" ") ?? [];
  }

  hasHit() {
    this.text ??= (this.html ?? this.node.outerHTML)
      .replace(/^.*?<\/b>/s, "")
      .replace(TOLD_ROW, "")
      .replace(/<dt>[^<]*<\/dt>/g, "\n")
      .replace(/<[^>]*>/g, "")
      .replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? " ");
    return this.text.search(pattern) >= 0;
  }

  element() {
    this.node ??= create("template", { innerHTML: this.html }).content.firstChild;
    if ((this.marked ?? null) !== pattern) markHits(this.node.querySelectorAll(SEARCHED));
    this.marked = pattern;
    return this.node;
  }
}

class Probe {
  constructor(node) {
    this.node = node;
    this.list = node.querySelector(".list");
    this.labels = node.querySelectorAll(".name, .about");
    this.limit = PAGE_SIZE;
    node.addEventListener("toggle", () => node.open && this.show());
    node.firstElementChild.addEventListener("click", () => this.follow());
    if (node.open) this.show();
  }

  // The address names the probe that the reader opened last, so that it can be shared.
  follow() {
    forFilter.opened.delete(this.node);
    if (!this.node.open) setAddress(`#${this.node.id}`);
    else if (probeAt(location.hash) === this) setAddress("");
  }

  findings() {
    return (this.all ??= [...this.list.children].flatMap((child) =>
      child.localName === "noscript"
        ? child.textContent.split(/(?=<details )/).map((html) => new Finding(null, html))
        : new Finding(child),
    ));
  }

  // All that the filters let through, but for the verdict.
  candidates() {
    const { severity, attack, topics } = this.node.dataset;
    if (filter.severity && filter.severity !== severity) return [];
    if (filter.attack && !attack.split(" ").includes(filter.attack)) return [];
    const named = !pattern || [...this.labels].some((l) => l.textContent.search(pattern) >= 0);
    const onTopic = !filter.topic || topics.split(" ").includes(filter.topic);
    return this.findings().filter(
      (finding) =>
        (onTopic || finding.topics.includes(filter.topic)) && (named || finding.hasHit()),
    );
  }

  show(matching = this.candidates().filter(hasVerdict)) {
    const nodes = matching.slice(0, this.limit).map((finding) => finding.element());
    if (matching.length > nodes.length) {
      const rest = plural(matching.length - nodes.length, "finding");
      const textContent = `Not printed: ${rest} of this probe. run.json has them all.`;
      nodes.push(button("more", `Show more (${rest} left)`, this.more));
      nodes.push(create("p", { className: "unprinted", textContent }));
    }
    // Moving a node would take the keyboard's focus from it.
    const same = nodes.length === this.list.children.length;
    if (!same || nodes.some((node, place) => node !== this.list.children[place])) {
      this.list.replaceChildren(...nodes);
    }
    addCopyButtons(this.list);
  }

  unfoldHits(matching) {
    forFilter.open(this.node);
    const hits = matching.slice(0, PAGE_SIZE).filter((finding) => finding.hasHit());
    for (const finding of hits.slice(0, OPENED_FINDINGS)) forFilter.open(finding.element());
  }

  more = () => {
    const next = this.limit;
    this.limit += Math.min(this.limit, 20 * PAGE_SIZE);
    this.show();
    this.list.children[next].querySelector("summary").focus();
  };
}

function hasVerdict(finding) {
  return !filter.verdict || finding.verdict === filter.verdict;
}

const probes = [...document.querySelectorAll(".probe")].map((node) => new Probe(node));

function applyFilters() {
  Object.assign(filter, Object.fromEntries(new FormData(form)));
  filter.text = filter.text.trim();
  const literal = filter.text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  pattern = literal ? new RegExp(literal, "giu") : null;
  const narrowed = Object.values(filter).some(Boolean);
  const verdicts = {};
  let findings = 0;
  let shown = 0;
  forFilter.restore();
  for (const probe of probes) {
    const candidates = probe.candidates();
    for (const { verdict } of candidates) verdicts[verdict] = (verdicts[verdict] ?? 0) + 1;
    const matching = candidates.filter(hasVerdict);
    probe.node.hidden = narrowed && !matching.length;
    probe.limit = PAGE_SIZE;
    if (pattern && matching.length && shown < OPENED_PROBES) probe.unfoldHits(matching);
    if (probe.node.open) probe.show(matching);
    markHits(probe.labels);
    findings += matching.length;
    shown += !probe.node.hidden;
  }
  const count = `${plural(findings, "finding")} in ${plural(shown, "probe")}`;
  showCounts(narrowed, shown ? count : "No finding matches these filters", verdicts);
}

function showCounts(narrowed, count, verdicts) {
  document.getElementById("shown").textContent = count;
  document.getElementById("clear").hidden = !narrowed;
  for (const figure of form.querySelectorAll("label small")) {
    figure.textContent = (verdicts[figure.parentNode.className] ?? 0).toLocaleString("en");
  }
  const chosen = [...form.querySelectorAll("select")].filter((list) => list.value);
  const named = [
    filter.verdict && form.querySelector(":checked").nextSibling.textContent.trim(),
    filter.text && `“${filter.text}”`,
    ...chosen.map((list) => list.selectedOptions[0].text),
  ];
  for (const note of document.querySelectorAll(".filtered")) {
    note.hidden = !narrowed;
    note.textContent =
      `A filter is on (${named.filter(Boolean).join(", ")}), so the list of findings is ` +
      `partial: ${count}. All other figures are for the whole run.`;
  }
}

function clearFilters() {
  form.reset();
  applyFilters();
}

function setAddress(hash) {
  history.replaceState(null, "", hash || location.href.split("#")[0]);
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function probeAt(hash) {
  return probes.find((probe) => decoded(`#${probe.node.id}`) === decoded(hash));
}

// `#probe-ID` opens a probe, and `#only-TOPIC` narrows the list, whatever the filters were.
function visit(hash) {
  const probe = probeAt(hash);
  if (probe) {
    if (Object.values(filter).some(Boolean)) clearFilters();
    probe.node.open = true;
    probe.node.scrollIntoView();
  } else if (hash.startsWith("#only-")) {
    const [, field, value] = hash.match(/^#only-(?:(class|verdict)-)?(.*)/);
    form.reset();
    form.elements[field === "class" ? "attack" : (field ?? "topic")].value = value;
    if (!form.elements.topic.value) form.elements.topic.value = "";
    if (!form.elements.attack.value) form.elements.attack.value = "";
    applyFilters();
    const first = probes.find(({ node }) => !node.hidden);
    if (first) forFilter.open(first.node);
    document.getElementById("findings").scrollIntoView();
  }
}

function onEdit(edit) {
  setAddress("");
  edit();
}

form.hidden = !probes.length;
form.addEventListener("input", () => onEdit(applyFilters));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("keydown", (event) => event.key === "Escape" && onEdit(clearFilters));
document.getElementById("clear").addEventListener("click", () => {
  onEdit(clearFilters);
  form.elements.text.focus();
});
addEventListener("hashchange", () => visit(location.hash));
// A link to where the address already points changes no hash.
document.addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash === location.hash) visit(location.hash);
});
// Paper has nothing to click, so all that needs action is unfolded.
addEventListener("beforeprint", () => {
  for (const probe of probes) if (probe.node.matches(".fail, .warn")) probe.show();
  const due = ".rest, .framework, .probe:is(.fail, .warn), [data-verdict=fail], [data-verdict=warn]";
  for (const node of document.querySelectorAll(due)) forPaper.open(node);
});
addEventListener("afterprint", () => forPaper.restore());
addCopyButtons(document);
visit(location.hash);
