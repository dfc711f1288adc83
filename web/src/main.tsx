import "./ui/base.css";
import "./ui/controls.css";
import "./ui/pages.css";
import "./api/linkedToken"; // It comes before all that reads the address, so that nothing else sees a token there.
import { createRoot } from "react-dom/client";
import { App } from "./App";

createRoot(document.getElementById("root")!).render(<App />);
