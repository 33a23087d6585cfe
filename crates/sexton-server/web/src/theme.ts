import { createTheme, type CSSVariablesResolver } from "@mantine/core";

const closeButtonProps = { "aria-label": "Close" };

export const theme = createTheme({
  fontFamily: "'Inter Variable', system-ui, sans-serif",
  fontSizes: { xs: "0.75rem", sm: "0.85rem", md: "0.9rem", lg: "1.05rem", xl: "1.3rem" },
  headings: {
    fontWeight: "620",
    sizes: {
      h1: { fontSize: "1.4rem" },
      h2: { fontSize: "0.95rem" },
      h3: { fontSize: "0.875rem" },
    },
  },
  defaultRadius: "md",
  cursorType: "pointer",
  respectReducedMotion: true,
  primaryColor: "ink",
  primaryShade: { light: 6, dark: 6 },
  colors: {
    // prettier-ignore
    ink: ["#eff1ff", "#dde1fb", "#bcc4f7", "#a3aef5", "#8f9cf2", "#5f6edb", "#4353c9", "#3745ad", "#2d3990", "#242d73"],
    // prettier-ignore
    dark: ["#e4e5ea", "#bfc1cb", "#9a9dab", "#6d7080", "#373a46", "#2b2d37", "#22242c", "#1a1b21", "#131419", "#0d0e11"],
  },
  components: {
    Anchor: { defaultProps: { inherit: true } },
    Text: { defaultProps: { size: "sm" } },
    Modal: { defaultProps: { closeButtonProps }, styles: { title: { fontWeight: 620 } } },
    Drawer: { defaultProps: { closeButtonProps }, styles: { title: { fontWeight: 620 } } },
    Notification: { defaultProps: { closeButtonProps, withBorder: true } },
    InputWrapper: {
      defaultProps: { inputWrapperOrder: ["label", "input", "error", "description"] },
    },
  },
});

/** Mantine's own quiet colours are too faint to read. */
export const cssVariables: CSSVariablesResolver = () => {
  const readable = {
    "--mantine-color-dimmed": "var(--quiet)",
    "--mantine-color-placeholder": "var(--quiet)",
    "--mantine-color-error": "var(--bad-text)",
    "--mantine-color-red-filled": "#c62f35",
  };
  return {
    variables: {},
    light: { ...readable, "--mantine-color-text": "#1c1e26" },
    dark: readable,
  };
};
