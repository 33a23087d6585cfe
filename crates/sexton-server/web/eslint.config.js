import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist", "test-results", "generated"] },
  js.configs.recommended,
  typescript.configs.recommendedTypeChecked,
  { files: ["src/**"], extends: [hooks.configs.flat.recommended] },
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      // The type checker knows the globals.
      "no-undef": "off",
      "no-restricted-imports": [
        "error",
        { name: "wouter/use-browser-location", message: "@/lib/base knows the base path." },
      ],
      "no-restricted-syntax": [
        "error",
        {
          selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']",
          message: "Users' text stays text.",
        },
      ],
    },
  },
);
