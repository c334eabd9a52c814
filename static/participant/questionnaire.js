import { wellFormed } from "./screen.js";

export default function mount(form, { view }) {
  function replies() {
    const data = new FormData(form);
    return view.questions.map(({ type, options }, index) => {
      const values = data.getAll(`q${index}`);
      if (type === "choices") return values.map((option) => options[option]);
      if (type === "choice") return options[values[0]] ?? null;
      if (type === "number") return values[0] === "" ? null : Number(values[0]);
      return wellFormed(values[0]).trim();
    });
  }
  const given = (reply) => reply !== null && reply.length !== 0;
  return {
    answer: () => ({ replies: replies() }),
    complete: () => replies().every((reply, i) => view.questions[i].optional || given(reply)),
  };
}
