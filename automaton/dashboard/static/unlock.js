// Redirects a URL that lacks the session's prefix, such as a bookmark, if this browser has opened the link.
const prefix = localStorage.getItem("prefix");
if (prefix && !location.pathname.startsWith(`${prefix}/`)) {
  location.replace(prefix + location.pathname.replace(/^\/session\/[^/]*/, "") + location.search + location.hash);
}
