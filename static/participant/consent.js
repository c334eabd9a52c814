export default function mount() {
  return { answer: (button) => ({ agreed: button.value === "yes" }) };
}
