# Two made-up customer lists, with different column names, typos and repeats, as one clean table.
input: data/shop_customers.csv
tables: {club: data/club_members.csv}
steps:
  - union: {table: club, names: match}
  - link_entities:
      # Rows are compared if they share an email, a last name, or both a birth date and a city.
      block: [email, last_name, [birth_date, city]]
      compare:
        first_name: jaro_winkler
        last_name: jaro_winkler
        email: levenshtein
        birth_date: date
        city: exact
        phone: levenshtein
  # Each column takes the first value that any of the customer's rows has.
  - merge_rows: {by: entity}
output: out/customers
