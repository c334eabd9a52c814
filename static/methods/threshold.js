export default function mount(form) {
  return { answer: () => ({ choice: form.elements.choice.value }) };
}
