// Signing in and out, and the name that goes on this browser's labels.

import { closeDialogs } from "./dialog.js";
import { $, fill } from "./dom.js";
import { showError } from "./feedback.js";
import { browserName, signIn, signOut } from "./server.js";

/** Show the sign-in form, and call `signedIn` once the password is right. */
export function askForPassword(signedIn) {
  const form = $("#sign-in");
  closeDialogs();
  form.hidden = false;
  form.password.focus();
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await signIn(form.password.value);
    } catch (error) {
      form.password.select();
      return fill($(".error", form), error.message);
    }
    fill($(".error", form));
    form.reset();
    form.hidden = true;
    signedIn();
  };
}

$("#sign-out").onclick = () => signOut().then(() => location.reload(), showError);
$("#author").placeholder = browserName();
$("#author").value = localStorage.getItem("author") ?? "";
$("#author").oninput = (event) => localStorage.setItem("author", event.target.value);
$("footer").hidden = false; // now that its controls work
