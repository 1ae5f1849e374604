// Statuses and reasons in plain words.

// The gravest last.
export const STATUSES = {
  measured: "as the sensor read it",
  held: "the last reading, which still stands",
  imputed: "an estimate, as no reading came",
  missing: "no reading, and nothing to estimate from",
  suspect: "the reading, which looks wrong",
  replaced: "an estimate, in place of a wrong reading",
};

const REASONS = new Map(
  Object.entries({
    sentinel: "the sensor sent an error code",
    range: "outside the range that is set for it",
    impossible: "a value that is physically impossible",
    "counter drop": "the total went down",
    "counter glitch": "the total leapt, and came back",
    jump: "an unusually sudden change",
    spike: "a sudden jump that came back",
    stuck: "the same value for far longer than usual",
    noise: "far more ragged than usual",
    offset: "it has stepped away from its neighbours",
    drift: "it is sliding away from its neighbours",
    "far from peers": "far from what the other nodes read",
    hampel: "far from the readings around it",
    ice: "a level that ice may have disturbed",
    dry: "the probe seems to be out of the water",
    support: "the neighbours' readings do not bear it out",
    annotation: "marked as wrong by an annotation",
    "source unreachable": "the source broker could not be reached",
  }),
);

// A plugin's own reason is shown as it is.
export const reason = (word) => REASONS.get(word) ?? word;

// What is wrong with a node, given the reasons for its faulty fields and its own.
export function trouble(state, faults, said) {
  const fields = Object.entries(faults ?? {});
  if (state !== "faulty" || !fields.length) return said;
  return fields.map(([field, word]) => `${field}: ${reason(word)}`).join("; ");
}
