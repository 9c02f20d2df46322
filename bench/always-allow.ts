// The least that a webhook can do. The parent sends a certificate, and gets the port.
import { createServer, type ServerOptions } from 'node:https';
import { text } from 'node:stream/consumers';

process.once('disconnect', () => process.exit());
process.once('message', (certificate: ServerOptions) => {
  const server = createServer(certificate, async (request, response) => {
    const { apiVersion, kind, request: asked } = JSON.parse(await text(request));
    const review = { apiVersion, kind, response: { uid: asked.uid, allowed: true } };
    response.setHeader('content-type', 'application/json').end(JSON.stringify(review));
  });
  server.listen(0, '127.0.0.1', () => {
    const address = server.address();
    process.send?.(typeof address === 'object' && address?.port);
  });
});
