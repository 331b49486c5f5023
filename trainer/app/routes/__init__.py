"""The server's addresses. Each turns a request into a library call, and its result into JSON or a picture."""
