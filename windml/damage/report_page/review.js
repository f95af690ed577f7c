// The review of the findings. Decisions stay in the browser's storage until they are saved.
"use strict";

const review = JSON.parse(document.getElementById("review").textContent);
const ratings = new Map(review.ratings);
const findings = new Map(review.photos.flatMap((photo) => photo.findings).map((f) => [f.number, f]));
const storageKey = `windml-review-${review.id}`;
const VERDICTS = {
  complete: "Checked by the inspector.",
  missed: "The inspector saw damage that has no box.",
};
const byId = (id) => document.getElementById(id);
const keyOf = (label) => label.toLowerCase().replace(/[-_\s]/g, "");

// Decisions go by a finding's number, and verdicts by a photo's position.
let state = { decisions: {}, verdicts: {}, unsaved: false };

function decisionOn(finding) {
  return state.decisions[finding.number] ?? { decision: "undecided", label: finding.label };
}

function restore() {
  try {
    state = JSON.parse(localStorage.getItem(storageKey)) ?? state;
  } catch {
    // The next attempt to store reports it.
  }
}

function store() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(state));
  } catch {
    byId("message").textContent = "This browser keeps nothing, so save before you leave.";
    window.onbeforeunload = () => (state.unsaved ? true : null);
  }
}

function decide(finding, decision, label) {
  if (decision === "undecided") delete state.decisions[finding.number];
  else state.decisions[finding.number] = { decision, label };
  state.unsaved = true;
  store();
  showFinding(finding);
  showTotals();
}

function showFinding(finding) {
  const { decision, label } = decisionOn(finding);
  const card = byId(`f${finding.number}`);
  const relabelled = label !== finding.label;
  for (const element of card.closest("article").querySelectorAll(`[data-number="${finding.number}"]`)) {
    element.classList.toggle("accepted", decision === "accepted");
    element.classList.toggle("rejected", decision === "rejected");
  }
  for (const button of card.querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.value === decision);
  }
  const accepted = relabelled ? `Accepted; was ${finding.label}` : "Accepted";
  card.querySelector(".decision").textContent = { accepted, rejected: "Rejected" }[decision] ?? "";
  card.querySelector(".label").textContent = label;
  card.querySelector("input").value = relabelled ? label : "";
  if (ratings.size) {
    const rating = ratings.get(keyOf(label));
    card.querySelector(".severity").textContent = rating?.severity ?? "not rated";
    card.querySelector(".action").textContent = rating?.action ?? "";
  }
  const options = byId("classes");
  if (relabelled && ![...options.children].some((option) => option.value === label)) {
    options.append(new Option("", label));
  }
}

function showVerdict(select) {
  const article = select.closest("article");
  select.value = state.verdicts[article.dataset.photo] ?? "";
  article.classList.toggle("missed", select.value === "missed");
  article.querySelector(".verdict").textContent = VERDICTS[select.value] ?? "";
}

function showTotals() {
  const counts = { accepted: 0, rejected: 0, undecided: 0 };
  for (const finding of findings.values()) counts[decisionOn(finding).decision] += 1;
  const tally = Object.entries(counts).map(([name, count]) => `${count} ${name}`).join(", ");
  const missed = Object.values(state.verdicts).filter((verdict) => verdict === "missed").length;
  const more = missed ? ` Photos with damage that has no box: ${missed}.` : "";
  byId("tally").textContent = `Review of the findings: ${tally}.${more}`;
  byId("progress").textContent = state.unsaved ? `${tally} (not yet saved as a file)` : tally;
  const begun = counts.undecided < findings.size || Object.values(state.verdicts).some(Boolean);
  document.body.classList.toggle("reviewed", begun);
  showStatuses();
  for (const cell of document.querySelectorAll("[data-section]")) {
    cell.textContent = remaining(byId(cell.dataset.section));
  }
}

// A photo whose findings are all rejected is clear, unless something hindered its search.
function showStatuses() {
  const counts = { "with-findings": 0, clear: 0, "not-examined": 0 };
  for (const article of document.querySelectorAll("article")) {
    const own = review.photos[article.dataset.photo].findings;
    const standing = own.some((finding) => decisionOn(finding).decision !== "rejected");
    const verdict = state.verdicts[article.dataset.photo];
    article.classList.toggle("dismissed", own.length > 0 && !standing);
    if (standing || verdict === "missed") counts["with-findings"] += 1;
    else counts[Number(article.dataset.doubted) ? "not-examined" : "clear"] += 1;
  }
  for (const [id, count] of Object.entries(counts)) byId(id).textContent = count;
}

function remaining(section) {
  const counts = new Map();
  const count = (name) => counts.set(name, (counts.get(name) ?? 0) + 1);
  for (const article of section.querySelectorAll("article")) {
    for (const { decision, label } of review.photos[article.dataset.photo].findings.map(decisionOn)) {
      const severity = ratings.get(keyOf(label))?.severity;
      if (decision === "accepted") count(severity ? `${label} (severity ${severity})` : label);
      if (decision === "undecided") count("undecided");
    }
    if (state.verdicts[article.dataset.photo] === "missed") count("damage without a box");
  }
  return [...counts].map(([name, number]) => `${number}\u00a0×\u00a0${name}`).join(", ") || "–";
}

function showAll() {
  findings.forEach(showFinding);
  document.querySelectorAll("select").forEach(showVerdict);
  showTotals();
}

function reportFolder() {
  if (location.protocol !== "file:") return "";
  const folder = decodeURIComponent(new URL(".", location.href).pathname);
  return location.host ? `//${location.host}${folder}` : folder.replace(/^\/(?=[A-Za-z]:)/, "");
}

function save() {
  const photos = review.photos.map((photo, position) => ({
    ...photo,
    verdict: state.verdicts[position] ?? "",
    findings: photo.findings.map((f) => ({ ...f, found_as: f.label, ...decisionOn(f) })),
  }));
  const content = { description: review.description, id: review.id, report_folder: reportFolder(), photos };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(content, null, 1)], { type: "application/json" }));
  link.download = "decisions.json";
  link.click();
  state.unsaved = false;
  store();
  showTotals();
}

// A file's decisions are added to those at hand, so that two people can share a flight.
async function load(file) {
  try {
    const saved = JSON.parse(await file.text());
    if (saved.id !== review.id) throw new Error("It belongs to another report.");
    saved.photos.forEach((photo, position) => {
      if (photo.verdict) state.verdicts[position] = photo.verdict;
      for (const { number, decision, label } of photo.findings) {
        if (["accepted", "rejected"].includes(decision)) {
          state.decisions[number] = { decision, label: String(label) };
        }
      }
    });
    byId("message").textContent = "";
  } catch (error) {
    byId("message").textContent = `${file.name} was not loaded. ${error.message}`;
  }
  store();
  showAll();
}

for (const finding of findings.values()) {
  const card = byId(`f${finding.number}`);
  // Typing a label accepts the finding, so a click that follows must not take that back.
  let shownBefore = null;
  for (const button of card.querySelectorAll("button")) {
    button.onpointerdown = () => (shownBefore = decisionOn(finding).decision);
    button.onclick = () => {
      const { decision, label } = decisionOn(finding);
      const again = (shownBefore ?? decision) === button.value;
      shownBefore = null;
      decide(finding, again ? "undecided" : button.value, button.value === "accepted" ? label : finding.label);
    };
  }
  card.querySelector("input").onchange = ({ target }) => {
    decide(finding, "accepted", target.value.trim() || finding.label);
  };
}
for (const select of document.querySelectorAll("select")) {
  select.onchange = () => {
    state.verdicts[select.closest("article").dataset.photo] = select.value;
    state.unsaved = true;
    store();
    showVerdict(select);
    showTotals();
  };
}
byId("save").onclick = save;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = async ({ target }) => {
  if (target.files.length) await load(target.files[0]);
  target.value = "";
};
// The same report may be open in another tab.
window.onstorage = () => {
  restore();
  showAll();
};

document.body.classList.add("scripted");
restore();
showAll();
