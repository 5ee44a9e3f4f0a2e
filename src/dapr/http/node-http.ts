/** An import statement reads every export, and on newer Nodes one of them loads a 12 MB WebSocket client. */
export const http: typeof import('node:http') = process.getBuiltinModule('node:http');
