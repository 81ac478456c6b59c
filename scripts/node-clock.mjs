// Stands in for the global in the builds for Node, whose first use of it loads a dozen modules. Only differences are used.
export const performance = { now: () => 1000 * process.uptime() }
