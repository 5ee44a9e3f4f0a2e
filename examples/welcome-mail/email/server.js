import express from 'express';

const port = Number(process.env.APP_PORT);
const app = express();

app.get('/dapr/subscribe', (_request, response) => {
  response.json([{ pubsubname: 'pubsub', topic: 'create-user', route: '/create-user' }]);
});

// If this handler fails or does not answer, the event comes again.
app.post('/create-user', express.json({ type: 'application/cloudevents+json' }), (request, response) => {
  const user = request.body.data;
  console.log(`Mail to ${user.email}: Welcome! Your account ${user.id} is ready.`);
  response.sendStatus(204);
});

app.listen(port, '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${port}`);
});
