// How a test changed between any two runs. This follows `classify` in results/diff.py and
// `Entry.would_hold` in history.py; tests/dashboard/test_agreement.py holds it to them.

const TIERS = ["smoke", "default", "full"];

const causeKey = ({ outcome, stage, signature }) => JSON.stringify([outcome, stage, signature]);
const causesOf = (state) => [state, ...(state.attempts ?? [])];
const keysOf = (state) => new Set(causesOf(state).map(causeKey));
const alwaysPasses = (state) => state.outcome === "pass" && !state.flaky;
const canEnd = (state, ...outcomes) => causesOf(state).some((c) => outcomes.includes(c.outcome));

function wrongInNewPlace(before, after) {
  const known = keysOf(before);
  return causesOf(after).some((cause) => {
    const key = causeKey(cause);
    if (cause.outcome !== "mismatch" || (known.has(key) && key !== causeKey(before))) return false;
    if (key !== causeKey(after) || !before.places || !after.places) return !known.has(key);
    const places = new Set(before.places.map((place) => JSON.stringify(place)));
    return after.places.some((place) => !places.has(JSON.stringify(place)));
  });
}

function classify(before, after) {
  if (!before) return after ? KINDS.ADDED : null;
  if (!after) return KINDS.VANISHED;
  if (canEnd(after, "mismatch")) {
    if (!canEnd(before, "mismatch")) return KINDS.WRONG_ANSWER;
    if (wrongInNewPlace(before, after)) return KINDS.WRONG_PLACE;
  }
  if (alwaysPasses(before)) {
    if (alwaysPasses(after)) return null;
    return canEnd(after, "pass") ? KINDS.UNSTEADY : KINDS.BROKEN;
  }
  if (alwaysPasses(after)) return KINDS.FIXED;
  if (before.flaky && after.flaky) return KINDS.FLAKY;
  const dies = (state) => canEnd(state, "crash", "timeout");
  if (dies(after) && canEnd(before, "error") && !dies(before)) return KINDS.HARDER_FAILURE;
  const [was, now] = [keysOf(before), keysOf(after)];
  const same = was.size === now.size && [...was].every((key) => now.has(key));
  return same && before.flaky === after.flaky ? null : KINDS.CHANGED;
}

// Whether a case of `other` that is missing from `run` is really gone, rather than not run.
function wouldHold(run, other) {
  const sameOptions = JSON.stringify(run.options) === JSON.stringify(other.options);
  if (run.cutShort || run.faults || run.partial || !sameOptions) return false;
  const [ours, theirs] = [TIERS.indexOf(run.tier), TIERS.indexOf(other.tier)];
  return ours >= 0 && theirs >= 0 ? ours >= theirs : run.tier === other.tier;
}

// The changes from `base` to `run`, how many tests both have, and how many cannot be compared.
async function compareRuns(base, run) {
  const [old, now] = await Promise.all([loadRun(base), loadRun(run)]);
  const [canAppear, canVanish] = [wouldHold(base, run), wouldHold(run, base)];
  const outcome = { changes: [], common: 0, unmatched: 0 };
  for (const backend of INDEX.backends.keys()) {
    const onBoth = old.backends.includes(backend) && now.backends.includes(backend);
    for (const item of INDEX.cases.keys()) {
      const [before, after] = [old.state(item, backend), now.state(item, backend)];
      if (!before && !after) continue;
      if (before && after) outcome.common += 1;
      else if (!onBoth || !(before ? canVanish : canAppear)) {
        outcome.unmatched += 1;
        continue;
      }
      const kind = classify(before, after);
      if (kind) outcome.changes.push({ item, backend, kind, before, after, base, run });
    }
  }
  return outcome;
}
