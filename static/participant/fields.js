// A page's fields: keeping them in a draft, and pointing out those that still need an answer.

const isTicked = ({ type }) => type === "radio" || type === "checkbox";
const namedFields = (form) => [...form.querySelectorAll("input[name], textarea[name], select[name]")];

export function readFields(form) {
  return namedFields(form).map((field) => (isTicked(field) ? field.checked : field.value));
}

export function restoreFields(form, values) {
  const shown = readFields(form);
  if (values?.length !== shown.length) return;
  namedFields(form).forEach((field, index) => {
    if (values[index] === shown[index]) return;
    field[isTicked(field) ? "checked" : "value"] = values[index];
    field.dispatchEvent(new Event("input", { bubbles: true }));
  });
}

/**
 * The fields that are required and empty, or that a script has objected to. A browser's other
 * objections are ignored: it rounds a slider's value, and may then find it out of range.
 */
export function wanting(form) {
  return [...form.elements].filter(({ validity }) => validity.valueMissing || validity.customError);
}

/** Mark these fields and no others. A question's own objection is shown beneath it. */
export function markMissing(form, fields) {
  const groupOf = (field) => field.closest(".field, .rating, fieldset") ?? field;
  const groups = new Map(fields.map((field) => [groupOf(field), field]));
  for (const group of form.querySelectorAll(".missing")) if (!groups.has(group)) mark(group, null);
  groups.forEach((field, group) => mark(group, field));
}

function mark(group, field) {
  group.classList.toggle("missing", Boolean(field));
  if (!group.matches(".field")) return;
  const inputs = group.querySelectorAll("input, textarea");
  const note = group.querySelector(".error") ?? group.appendChild(document.createElement("p"));
  const textContent = field?.validationMessage ?? "";
  Object.assign(note, { id: `${inputs[0].name}-error`, className: "error", textContent });
  note.hidden = !field;
  for (const input of inputs) {
    input.setAttribute("aria-invalid", Boolean(field));
    input.setAttribute("aria-describedby", note.id);
  }
}

/** Typed text without what JSON or a database cannot hold: null characters and half an emoji. */
export function wellFormed(text) {
  return text.replace(/[\0\p{Surrogate}]/gu, "");
}
