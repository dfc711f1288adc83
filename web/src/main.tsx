import "./ui/base.css";
import "./ui/controls.css";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { acceptLinkedToken } from "./api/session";

// Registered before the router listens, so that no view ever sees the token in its address.
acceptLinkedToken();
addEventListener("hashchange", acceptLinkedToken);
createRoot(document.getElementById("root")!).render(<App />);
