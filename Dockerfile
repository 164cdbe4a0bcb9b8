# docker build -t isthmus .
# docker run -p 8088:8088 -v ./isthmus.yaml:/etc/isthmus/isthmus.yaml:ro -v isthmus:/var/lib/isthmus isthmus
#
# No test builds this image. It has node and npx: add whatever else your stdio servers need.

# The full image has the compiler that better-sqlite3 falls back to.
FROM node:24-bookworm AS build
WORKDIR /app
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
# tini reaps what stdio servers leave behind.
RUN apt-get update \
    && apt-get install -y --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o node -g node -m 700 /var/lib/isthmus \
    && ln -s /app/bin/isthmus.js /usr/local/bin/isthmus
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/bin /app/bin
COPY --from=build /app/dist /app/dist
COPY --from=build /app/schemas /app/schemas

ENV ISTHMUS_HOST=0.0.0.0 \
    ISTHMUS_DATA_DIR=/var/lib/isthmus \
    ISTHMUS_CONFIG=/etc/isthmus/isthmus.yaml
USER node
WORKDIR /var/lib/isthmus
VOLUME /var/lib/isthmus
EXPOSE 8088
# It assumes plain HTTP on 8088. Override it with `tls` or another port.
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:8088/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["tini", "--", "isthmus"]
CMD ["serve"]
