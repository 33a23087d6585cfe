import "@fontsource-variable/inter/wght.css";
import "@mantine/core/styles.layer.css";
import "@mantine/notifications/styles.layer.css";
import "./styles.css";

import { MantineProvider } from "@mantine/core";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { api, queries } from "./api/client";
import { once } from "./api/once";
import { BASE } from "./lib/base";
import { styleNonce } from "./lib/nonce";
import { App } from "./shell/App";
import { cssVariables, theme } from "./theme";
import { guardClicks } from "./ui/clicks";
import { HoverTip } from "./ui/HoverTip";

api.use(once);
guardClicks();

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <MantineProvider
      theme={theme}
      cssVariablesResolver={cssVariables}
      defaultColorScheme="auto"
      getStyleNonce={() => styleNonce}
    >
      <QueryClientProvider client={queries}>
        <Notifications limit={3} />
        <HoverTip />
        <Router base={BASE}>
          <App />
        </Router>
      </QueryClientProvider>
    </MantineProvider>
  </StrictMode>,
);
