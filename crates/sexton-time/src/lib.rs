//! Schedules that know holidays, exchange sessions, opening hours and clock changes.
