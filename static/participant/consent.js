export default function mount() {
  return { answer: (submitter) => ({ agreed: submitter?.value === "yes" }) };
}
