import { wellFormed } from "./fields.js";

const { lang } = document.documentElement;
const DECIMAL_MARK = (1.5).toLocaleString(lang)[1];
const PLAIN = { useGrouping: false, maximumFractionDigits: 10 };
const NO_REPLY = { text: "", long_text: "", number: null, choice: null, choices: [] };

export default function mount(form, { view }) {
  const messages = JSON.parse(form.querySelector("[data-messages]").textContent);
  const fields = (name) => form.querySelectorAll(`[name="${name}"]`);

  /** A question's `reply`, or the name of its `fault`. */
  function read(question, index) {
    const values = new FormData(form).getAll(`q${index}`);
    const text = wellFormed(values[0] ?? "").trim();
    if (!text) return question.optional ? { reply: NO_REPLY[question.type] } : { fault: "missing" };
    if (question.type === "choices") return { reply: values.map((each) => question.options[each]) };
    if (question.type === "choice") return { reply: question.options[text] };
    return question.type === "number" ? readNumber(text, question) : { reply: text };
  }

  function check() {
    view.questions.forEach((question, index) => {
      const limits = { least: question.minimum, most: question.maximum };
      const written = (_, name) => limits[name].toLocaleString(lang, PLAIN);
      const message = messages[read(question, index).fault] ?? "";
      fields(`q${index}`)[0].setCustomValidity(message.replace(/\{(\w+)\}/g, written));
    });
  }

  form.addEventListener("input", check);
  for (const button of form.querySelectorAll("[data-clear]")) {
    button.addEventListener("click", () => {
      for (const radio of fields(button.dataset.clear)) radio.checked = false;
      form.dispatchEvent(new Event("input"));
    });
  }
  check();
  return { answer: () => ({ replies: view.questions.map((each, index) => read(each, index).reply) }) };
}

/** A comma or a point may come before the decimals, unless it could as well mark thousands. */
function readNumber(text, { minimum, maximum }) {
  const typed = text.normalize("NFKC").replace("−", "-").replace(/\s(?=\d{3}\b)/g, "");
  const grouped = /^[+-]?[1-9]\d{0,2}([.,]\d{3})+([.,]\d+)?$/.test(typed);
  const marks = typed.replace(/[^.,]/g, "");
  if (grouped && marks !== DECIMAL_MARK) return { fault: "separator" };
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)$/.test(typed)) return { fault: "number" };
  const reply = Number(typed.replace(",", "."));
  if (reply >= (minimum ?? -Infinity) && reply <= (maximum ?? Infinity)) return { reply };
  return { fault: minimum === null ? "most" : maximum === null ? "least" : "between" };
}
