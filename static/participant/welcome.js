// Before Start: is this browser able? Written for old ones too, since they have to be told.

(function () {
  var able =
    window.AudioContext &&
    window.HTMLDialogElement &&
    Array.prototype.at &&
    CSS.supports("translate", "0") &&
    CSS.supports("selector(:focus-visible)");
  var form = document.querySelector("main form");
  var notice = document.getElementById("unsupported");
  if (!able && notice) {
    notice.hidden = false;
    form.querySelector("button").disabled = true;
  }

  // Tells the sitting that whoever is in this tab came by way of Start. See `Presence`.
  function note(entering) {
    try {
      if (entering) sessionStorage.setItem("evalapp:present", "entering");
      else sessionStorage.removeItem("evalapp:present");
    } catch (forbidden) {
      // The sitting then asks who is there.
    }
  }
  addEventListener("pageshow", note.bind(null, false));
  form.addEventListener("submit", note.bind(null, true));
})();
