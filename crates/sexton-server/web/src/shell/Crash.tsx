import { Button } from "@mantine/core";
import { Component, type ReactNode } from "react";
import { Notice } from "@/ui/layout";

/** Catches a page that cannot be drawn, as when an upgrade has replaced the scripts it needs. */
export class Crash extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <Notice
        tone="bad"
        actions={
          <Button size="xs" variant="default" onClick={() => location.reload()}>
            Reload
          </Button>
        }
      >
        This page could not be shown: {this.state.error.message}
      </Notice>
    );
  }
}
