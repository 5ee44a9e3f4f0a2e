version: 1
common:
  resourcesPaths: [resources]
apps:
  - appID: account
    appDirPath: account
    appPort: 3001
    command: [node, server.js]
  - appID: email
    appDirPath: email
    appPort: 3002
    command: [node, server.js]
