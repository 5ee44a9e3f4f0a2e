import { randomUUID } from 'node:crypto';
import { DaprClient, LogLevel } from '@dapr/dapr';
import express from 'express';

// The SDK finds the sidecar through DAPR_HTTP_PORT.
const dapr = new DaprClient({ logger: { level: LogLevel.Warn } });
const port = Number(process.env.APP_PORT);
const app = express();

app.post('/users', express.json(), async (request, response) => {
  const email = request.body?.email;
  if (typeof email !== 'string' || !/^[^\s@]+@[^\s@]+$/.test(email)) {
    response.status(400).json({ error: 'email must be an address such as new-user@example.com' });
    return;
  }

  const user = { id: randomUUID(), email };
  const { error } = await dapr.pubsub.publish('pubsub', 'create-user', user);
  if (error) {
    console.error(`Could not publish create-user: ${error.message}`);
    response.status(503).json({ error: 'the user was not created; try again' });
    return;
  }
  console.log(`Created user ${user.id}`);
  response.status(201).json(user);
});

app.listen(port, '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${port}`);
});
