import js from "@eslint/js";
import globals from "globals";

// It is run from the repository's root, so that it covers the board's page too.
export default [
  { ignores: ["**/.venv"] },
  js.configs.recommended,
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
  { files: ["host/**", "tests/clients/board.mjs"], languageOptions: { globals: globals.browser } },
];
