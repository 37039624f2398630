#include "store/database.h"

#include <sqlite3.h>
#include <sys/stat.h>

namespace trainmark {
namespace {

int bind(sqlite3_stmt* statement, int place, const Database::Value& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) {
    return sqlite3_bind_int64(statement, place, *whole);
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    return sqlite3_bind_text64(statement, place, text->data(), text->size(), nullptr, SQLITE_UTF8);
  }
  const auto& number = std::get<std::optional<double>>(value);
  return number ? sqlite3_bind_double(statement, place, *number)
                : sqlite3_bind_null(statement, place);
}

}  // namespace

Database::Database(const std::string& path) : connection_(nullptr, sqlite3_close) {
  // SQLite's own files are 0644 whatever the umask, and a group could not share them.
  if (path != ":memory:") mknod(path.c_str(), S_IFREG | 0666, 0);
  sqlite3* connection = nullptr;
  const int status = sqlite3_open(path.c_str(), &connection);
  connection_.reset(connection);
  check(status);
  sqlite3_busy_timeout(connection, 2000);
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const bool damaged = status == SQLITE_CORRUPT || status == SQLITE_NOTADB ||
                       status == SQLITE_ERROR;  // A table or a column is gone.
  throw DatabaseError(sqlite3_errmsg(connection_.get()), damaged);
}

void Database::script(const char* sql) {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

Database::Rows Database::run(const std::string& sql, std::initializer_list<Value> values) {
  auto known = statements_.find(sql);
  if (known == statements_.end()) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr));
    known = statements_.try_emplace(sql, prepared, sqlite3_finalize).first;
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(known->second.get(),
                                                                        sqlite3_reset);
  int place = 0;
  for (const Value& value : values) check(bind(statement.get(), ++place, value));
  Rows rows;
  int status = SQLITE_ROW;
  while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
    auto& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement.get()); ++column) {
      const auto* text =
          reinterpret_cast<const char*>(sqlite3_column_text(statement.get(), column));
      row.emplace_back(text != nullptr ? text : "");
    }
  }
  check(status);
  return rows;
}

Transaction::Transaction(Database& database) : database_(database) {
  database_.script("BEGIN IMMEDIATE");
}

Transaction::~Transaction() {
  try {
    if (open_) database_.script("ROLLBACK");
  } catch (const DatabaseError&) {
    // SQLite has rolled back by itself, as it does on a full disk.
  }
}

void Transaction::commit() {
  database_.script("COMMIT");
  open_ = false;
}

}  // namespace trainmark
